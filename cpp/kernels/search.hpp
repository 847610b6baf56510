// Turns values into bins by a branch-free walk down a tree of cuts. A value goes left when value <= cut.
#pragma once

#include "kernels/look_up.hpp"

namespace fastboost {
namespace {

// Leaves in `nodes` the node that each value reaches below the last level.
template <size_t Size, class T>
FASTBOOST_INLINE void descend(const T* values, const T* cuts, int depth, uint32_t* nodes) {
  constexpr size_t kTogether = 8;
  for (size_t i = 0; i < Size; i += kTogether) {
    size_t at[kTogether] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (int level = 0; level < depth; ++level) {
#pragma GCC unroll 8
      for (size_t j = 0; j < kTogether; ++j) at[j] = 2 * at[j] + (values[i + j] > cuts[at[j]] ? 1 : 0);
    }
    for (size_t j = 0; j < kTogether; ++j) nodes[i + j] = at[j];
  }
}

#if defined(__AVX2__)
template <int Level, class T, class Index>
FASTBOOST_INLINE Index descend_from(Vector<T> values, const T* cuts, int depth, Index at) {
  if constexpr (Level < 8) {
    if (Level >= depth) return at;
    constexpr size_t kNodes = size_t{1} << Level;
    const Vector<T> cut = look_up_among<kNodes>(kNodes < kTableSize<T> ? cuts : cuts + kNodes, at);
    return descend_from<Level + 1>(values, cuts, depth, values > cut ? at + at + 1 : at + at);
  } else {
    return at;
  }
}
#endif

// The same walk inside registers, where the instruction set and the tree's size allow.
template <size_t Size, class T>
FASTBOOST_INLINE void descend_fast(const T* values, const T* cuts, int depth, uint32_t* nodes) {
#if defined(__AVX2__)
  if constexpr (kTableSize<T> > 0) {
    using Index = std::conditional_t<sizeof(T) == 4, Ints, Longs>;
    if (depth <= 8) {
      for (size_t i = 0; i < Size; i += kLanes<Index>) {
        const Index at = descend_from<0>(load<Vector<T>>(values + i), cuts, depth, splat<Index>(1));
        store(nodes + i, __builtin_convertvector(at, Vector<uint32_t, kLanes<Index>>));
      }
      return;
    }
  }
#endif
  descend<Size>(values, cuts, depth, nodes);
}

// At most `Size` values. Returns nonzero if any is missing.
template <size_t Size, class T, class Bin>
FASTBOOST_INLINE uint32_t search_tile(const T* from, ptrdiff_t stride, size_t size, const T* cuts, int depth,
                                      uint32_t missing, Bin* bins) {
  alignas(kVectorBytes) T copied[Size];
  alignas(kVectorBytes) uint32_t nodes[Size];
  Bin found[Size];
  const T* values = from;
  if (stride != 1 || size < Size) {
#pragma GCC unroll 8
    for (size_t i = 0; i < Size; ++i)
      copied[i] = from[static_cast<ptrdiff_t>(size < Size ? lesser(i, size - 1) : i) * stride];
    values = copied;
  }
  descend_fast<Size>(values, cuts, depth, nodes);
  uint32_t any_missing = 0;
  // GCC vectorizes these only if it has not unrolled them first.
#pragma GCC unroll 1
  for (size_t i = 0; i < Size; ++i) {
    const uint32_t is_missing = __builtin_isnan(values[i]) ? ~0U : 0;
    any_missing |= is_missing;
    nodes[i] = (missing & is_missing) | ((nodes[i] - (1U << depth)) & ~is_missing);
  }
#pragma GCC unroll 1
  for (size_t i = 0; i < Size; ++i) found[i] = nodes[i];
  std::memcpy(bins, found, size * sizeof(Bin));
  return any_missing;
}

template <class T, class Bin>
bool search_as(const Values& column, size_t count, const T* cuts, int depth, uint32_t missing, Bin* bins) {
  constexpr size_t kTile = 64;
  const ptrdiff_t stride = column.stride;
  const auto from = [&](size_t i) {
    return static_cast<const T*>(column.data) + static_cast<ptrdiff_t>(i) * stride;
  };
  uint32_t any_missing = 0;
  size_t i = 0;
  for (; i + kTile <= count; i += kTile)
    any_missing |= search_tile<kTile>(from(i), stride, kTile, cuts, depth, missing, bins + i);
  for (; i + kSearchStep <= count; i += kSearchStep)
    any_missing |= search_tile<kSearchStep>(from(i), stride, kSearchStep, cuts, depth, missing, bins + i);
  if (i < count)
    any_missing |= search_tile<kSearchStep>(from(i), stride, count - i, cuts, depth, missing, bins + i);
  return any_missing != 0;
}

bool search(const Values& column, size_t count, const CutTree& cuts, uint32_t missing, void* bins,
            bool two_bytes) {
  const auto into = [&](auto* typed) {
    return column.is_double ? search_as(column, count, cuts.doubles, cuts.depth, missing, typed)
                            : search_as(column, count, cuts.floats, cuts.depth, missing, typed);
  };
  return two_bytes ? into(static_cast<uint16_t*>(bins)) : into(static_cast<uint8_t*>(bins));
}

}  // namespace
}  // namespace fastboost
