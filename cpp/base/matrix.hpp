// Borrowed views of the caller's table. NaN is missing, and an entry absent from a sparse view is zero.
#pragma once

#include <algorithm>
#include <vector>

#include "base/types.hpp"

namespace fastboost {

// float32 or float64 values, `stride` items apart.
struct Values {
  const void* data = nullptr;
  ptrdiff_t stride = 1;
  bool is_double = false;

  template <class T>
  [[nodiscard]] const T* address(size_t index) const {
    return static_cast<const T*>(data) + static_cast<ptrdiff_t>(index) * stride;
  }
  double operator[](size_t index) const {
    return is_double ? *address<double>(index) : *address<float>(index);
  }
  [[nodiscard]] Values from(size_t index) const {
    if (is_double) return {address<double>(index), stride, true};
    return {address<float>(index), stride, false};
  }
};

// Calls visit(value) for the values in `range`.
template <class Visit>
void for_values(const Values& values, Range range, Visit visit) {
  if (values.is_double) {
    for (size_t i = range.begin; i < range.end; ++i) visit(*values.address<double>(i));
  } else {
    for (size_t i = range.begin; i < range.end; ++i) visit(*values.address<float>(i));
  }
}

// The first of [begin, end) that is at least `row`, which is expected to be near.
template <class T>
const T* gallop(const T* begin, const T* end, T row) {
  size_t size = 16;
  while (size < static_cast<size_t>(end - begin) && begin[size - 1] < row) {
    begin += size;
    size *= 2;
  }
  for (size = std::min<size_t>(size, end - begin); size > 1; size -= size / 2) {
    begin += begin[size / 2 - 1] < row ? size / 2 : 0;
  }
  return begin + (size == 1 && *begin < row ? 1 : 0);
}

// One column. A sparse one lists the rows of its values, strictly ascending.
struct Column {
  Values values;
  size_t stored = 0;
  bool sparse = false;
  const int32_t* rows = nullptr;

  [[nodiscard]] size_t row(size_t index) const { return sparse ? rows[index] : index; }

  // The index of the first value stored for row `first` or a later one. It is `from`, or not far after.
  [[nodiscard]] size_t first_from(size_t first, size_t from = 0) const {
    return sparse ? gallop(rows + from, rows + stored, static_cast<int32_t>(first)) - rows : first;
  }
};

struct Table {
  size_t rows = 0;
  std::vector<Column> columns;
  size_t adjacent = 0;  // so many of the first columns lie side by side in each row
};

// Ascending indices of some columns of a table.
using ColumnIndices = std::vector<uint32_t>;

// Compressed sparse rows.
struct SparseRows {
  size_t rows = 0;
  size_t columns = 0;
  const int64_t* starts = nullptr;
  const int32_t* indices = nullptr;
  Values values;
  double absent = 0;  // NaN only for a model imported from a library that reads it so
};

}  // namespace fastboost
