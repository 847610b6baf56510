// Keeps in memory the columns that have lately split the most rows of a table on disk. Its pages hold them
// only by row, where partitioning fetches a cache line for every byte.
#pragma once

#include <vector>

#include "data/binned_data.hpp"

namespace fastboost {

class ColumnCache {
 public:
  explicit ColumnCache(const BinnedData& data);

  void note_split(size_t feature, int64_t rows) {
    if (most_ > 0) demand_[feature] += static_cast<double>(rows);
  }
  // Between trees. The next pass must `load` every page before it reads that page's columns, and then end.
  void choose();
  void load(const Page& page, size_t first_row);
  void end_pass() { loading_.clear(); }

  // The page's own column, or else ours in `view`.
  const BinColumn& column(const Page& page, size_t first_row, size_t feature, BinColumn& view) const;

 private:
  const BinnedData& data_;
  size_t most_ = 0;
  std::vector<double> demand_;  // by feature: the rows that it has split, fading
  std::vector<Memory> bins_;    // by feature
  std::vector<size_t> kept_;
  std::vector<size_t> loading_;
};

}  // namespace fastboost
