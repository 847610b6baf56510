// The distinct values of columns, and how often each occurs.
//
// Invariant: a sparse column and its dense copy give the same result, and so do float32 and float64.
#pragma once

#include <functional>
#include <vector>

#include "base/matrix.hpp"

namespace fastboost {

struct ValueCounts {
  std::vector<double> values;  // ascending
  std::vector<size_t> counts;
  size_t missing = 0;
  bool sampled = false;  // if so, the column may hold other values too
};

// A column with more distinct values than this, besides zero, is judged by a sample.
constexpr size_t most_counted(size_t max_bins) { return 8 * max_bins; }

// Whether nearly all of such a column is a few values, so that its sample has missed most of the others.
inline bool misses_most(const ValueCounts& found, size_t max_bins) {
  return found.sampled && found.values.size() < 2 * max_bins;
}

// Ascending.
std::vector<Row> sampled_rows(size_t rows, size_t max_bins);

ValueCounts count_all(const Column& column, size_t rows);

// Calls use(column, its counts, or null if it has more values than most_counted).
void count_few(const Table& table, const std::vector<size_t>& columns, size_t max_bins,
               const std::function<void(size_t, const ValueCounts*)>& use);

using UseValues = std::function<void(size_t column, const ValueCounts&)>;

// Counts every row of a column that has few distinct values, and a fixed sample of any other. The columns
// are read together, tile by tile, so a row-major table passes through the cache once.
void count_values(const Table& table, Range columns, size_t max_bins, const UseValues& use);

}  // namespace fastboost
