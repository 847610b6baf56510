// Puts the caller's rows into the forms that prediction reads.
#pragma once

#include "base/sort.hpp"
#include "kernels/simd.hpp"

namespace fastboost {
namespace {

template <class T>
void transpose_as(const T* from, ptrdiff_t stride, size_t rows, T* columns) {
  using V = Vector<T>;
  constexpr size_t kSize = kLanes<V>;
  constexpr size_t kAhead = 2 * kStripBytes;  // too many rows are read at once for the CPU to follow them
  for (size_t row = 0; row < round_up(rows, kSearchStep); row += kSize) {
    for (size_t column = 0; column < kStripBytes / sizeof(T); column += kSize) {
      V square[kSize];
#pragma GCC unroll 16
      for (size_t i = 0; i < kSize; ++i) {
        const T* own = from + static_cast<ptrdiff_t>(lesser(row + i, rows - 1)) * stride + column;
        square[i] = load<V>(own);
        if (column == 0) kIntoL2(reinterpret_cast<const char*>(own) + kAhead);
      }
      // Each pass moves the lowest bit of a lane's number to the top of its vector's.
#pragma GCC unroll 4
      for (size_t pass = 1; pass < kSize; pass *= 2) {
        V next[kSize];
#pragma GCC unroll 8
        for (size_t i = 0; i < kSize / 2; ++i) {
          next[i] = pick<0, 2>(square[2 * i], square[2 * i + 1]);
          next[i + kSize / 2] = pick<1, 2>(square[2 * i], square[2 * i + 1]);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < kSize; ++i) square[i] = next[i];
      }
#pragma GCC unroll 16
      for (size_t i = 0; i < kSize; ++i) store(columns + (column + i) * kStripStride + row, square[i]);
    }
  }
}

void transpose(Values first, size_t rows, void* columns) {
  first.is_double
      ? transpose_as(static_cast<const double*>(first.data), first.stride, rows,
                     static_cast<double*>(columns))
      : transpose_as(static_cast<const float*>(first.data), first.stride, rows, static_cast<float*>(columns));
}

void to_keys(const double* values, size_t count, Word* keys) {
  for (size_t i = 0; i < count; ++i) write_keys(values[i], keys + 2 * i);
}

}  // namespace
}  // namespace fastboost
