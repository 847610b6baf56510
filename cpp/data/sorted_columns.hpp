// Columns sorted once, for the methods that try every value (Chen and Guestrin, 2016, section 4.1).
//
// A block holds the entries of some features, in order of key. Each feature has a key for each of its
// distinct values, and then one for missing. Either its zeros or its missing values are left out, whichever
// are more, since their sums are what the node's total leaves over.
#pragma once

#include <cmath>
#include <vector>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "base/team.hpp"

namespace fastboost {

struct SortedFeature {
  uint32_t feature = 0;
  uint32_t first_key = 0;
  size_t levels = 0;  // of a categorical feature, or else zero
  bool omits_zeros = false;
  bool varying = false;
  uint32_t negatives = 0;  // among the values
  uint32_t distinct = 0;
  std::vector<double> values;  // by key; a dense numeric column needs no such copy
  Values by_row;

  [[nodiscard]] uint32_t missing_key() const { return first_key + distinct; }
  [[nodiscard]] double value(Row row, uint32_t key) const {
    if (by_row.data != nullptr) return by_row[row] + 0.0;
    return key == missing_key() ? NAN : values[key - first_key];
  }
};

struct SortedBlock {
  std::vector<SortedFeature> features;
  std::vector<uint32_t> ids;  // these two repeat the features', compactly enough to search in the cache
  std::vector<uint32_t> missing_keys;
  Buffer<Row> rows;
  Buffer<uint32_t> keys;

  // Whether it is one feature, with an entry for every row.
  [[nodiscard]] bool whole(size_t table_rows) const {
    return features.size() == 1 && rows.size() == table_rows;
  }
};

// It reads the table's values in place.
struct SortedColumns {
  SortedColumns(Table source, const std::vector<size_t>& levels, Team& team);

  Table table;
  std::vector<SortedBlock> blocks;
};

}  // namespace fastboost
