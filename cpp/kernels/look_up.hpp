// Reads small tables inside registers, where the instruction set can.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

#if defined(__AVX2__)
// Entry (index mod the table's size) of the smallest table that one instruction reads.
#if defined(__AVX512F__)
template <class T>
constexpr size_t kTableSize = 128 / sizeof(T);
FASTBOOST_INLINE Floats look_up(const float* table, Ints index) {
  return _mm512_permutex2var_ps(load<Floats>(table), bits_as<__m512i>(index), load<Floats>(table + kFloats));
}
FASTBOOST_INLINE Doubles look_up(const double* table, Longs index) {
  return _mm512_permutex2var_pd(load<Doubles>(table), bits_as<__m512i>(index), load<Doubles>(table + kWords));
}
#else
template <class T>
constexpr size_t kTableSize = sizeof(T) == 4 ? 8 : 0;
FASTBOOST_INLINE Floats look_up(const float* table, Ints index) {
  return _mm256_permutevar8x32_ps(load<Floats>(table), bits_as<__m256i>(index));
}
#endif

template <size_t Size, class T, class Index>
FASTBOOST_INLINE Vector<T> look_up_among(const T* table, Index index) {
  if constexpr (Size <= kTableSize<T>) {
    return look_up(table, index);
  } else {
    return (index & int{Size / 2}) != 0 ? look_up_among<Size / 2>(table + Size / 2, index)
                                        : look_up_among<Size / 2>(table, index);
  }
}
#endif

}  // namespace
}  // namespace fastboost
