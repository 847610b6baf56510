// What count_values would find in a table, from its parts, on any number of workers.
//
// The counts of a column with few values are merged exactly. Any other column is judged by the same sample
// of rows as if the table were whole, so the bins never depend on how it is divided.
#pragma once

#include <vector>

#include "base/reducer.hpp"
#include "data/page.hpp"
#include "data/values.hpp"

namespace fastboost {

class ValueSketch {
 public:
  ValueSketch(size_t columns, size_t max_bins);

  // Widens the sketch from `old_columns` to their superset `new_columns`. The added ones are zero in all rows
  // so far.
  void insert_zero_columns(const ColumnIndices& old_columns, const ColumnIndices& new_columns);

  // A pass is an `add` of each part, and then one `merge`.
  void add(const Table& part, Team& team);
  void merge(const Reducer& reducer);

  // After the first pass. `sample` has the rows that sampled_rows names. Says whether a second pass is
  // needed.
  bool take_sample(const Table& sample, size_t all_rows, Team& team);

  // `levels` are as for bin_columns.
  [[nodiscard]] Layout layout(const Table& sample, const std::vector<size_t>& levels, size_t all_rows,
                              BundleOptions options, Team& team) const;

 private:
  enum class State : uint8_t { kCounting, kVaried, kCountingAll, kDone };
  struct Summary {
    State state = State::kCounting;
    bool has_missing = false;
    ValueCounts found;
  };

  void absorb(Summary& summary, const ValueCounts* more) const;

  size_t max_bins_;
  size_t row_count_ = 0;
  std::vector<Summary> summaries_;
};

}  // namespace fastboost
