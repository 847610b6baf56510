// Batch prediction: replays a tree's splits, parents first, over one byte of leaf number per row.
#pragma once

#include "kernels/look_up.hpp"

namespace fastboost {
namespace {

// For few rows. Some CPUs load two of these in the time of one vector of 64 bytes.
using FewBytes = Vector<uint8_t, kVectorBytes == 64 ? 32 : kVectorBytes>;

template <class V>
FASTBOOST_INLINE V repeat(uint32_t four_bytes) {
  return bits_as<V>(splat<Vector<uint32_t, sizeof(V) / 4>>(four_bytes));
}

template <class V>
FASTBOOST_INLINE V move_right(V leaves, V bins, V threshold, V leaf, V right) {
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64) {
    const auto whole = [](V v) { return bits_as<__m512i>(v); };
    const __mmask64 above = _mm512_cmpgt_epu8_mask(whole(bins), whole(threshold));
    return bits_as<V>(_mm512_mask_mov_epi8(
        whole(leaves), _mm512_mask_cmpeq_epi8_mask(above, whole(leaves), whole(leaf)), whole(right)));
  } else {
    const auto whole = [](V v) { return bits_as<__m256i>(v); };
    const __mmask32 above = _mm256_cmpgt_epu8_mask(whole(bins), whole(threshold));
    return bits_as<V>(_mm256_mask_mov_epi8(
        whole(leaves), _mm256_mask_cmpeq_epi8_mask(above, whole(leaves), whole(leaf)), whole(right)));
  }
#else
  // A right child's number is above its parent's.
  return greater(leaves, bits_as<V>(leaves == leaf) & ~bits_as<V>(bins <= threshold) & right);
#endif
}

template <class V, bool ByLevel, bool Masked, size_t Trees, size_t Vectors>
FASTBOOST_INLINE void replay_rows(const ReplayStep* steps, size_t count, const uint8_t* columns,
                                  uint8_t* leaves) {
  V at[Trees * Vectors] = {};
  V right{};
  for (const ReplayStep* first = steps; first < steps + count; ++first) {
    right += 1;
#pragma GCC unroll 8
    for (size_t i = 0; i < Trees * Vectors; ++i) {
      const ReplayStep& step = first[i / Vectors * count];
      const V bins = load<V>(columns + size_t{step.column} * kReplayRows + i % Vectors * sizeof(V)) &
                     repeat<V>(Masked ? step.mask : UINT32_MAX);
      const V threshold = repeat<V>(step.threshold);
      at[i] = ByLevel ? (bins > threshold ? at[i] + at[i] + 1 : at[i] + at[i])
                      : move_right(at[i], bins, threshold, repeat<V>(step.leaf), right);
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < Trees * Vectors; ++i)
    store(leaves + i / Vectors * kReplayRows + i % Vectors * sizeof(V), at[i]);
}

// Each step waits for the one before, so several vectors go together: of one tree's rows, or else of several
// trees.
template <bool ByLevel, bool Masked>
void replay_as(const ReplayStep* steps, Replay form, const uint8_t* columns, size_t rows, uint8_t* leaves) {
  constexpr size_t kTrees = 4;
  constexpr size_t kVectors = kVectorBytes == 64 ? 4 : 8;
  for (size_t tree = 0; tree < form.trees; ++tree) {
    const ReplayStep* own = steps + tree * form.steps;
    uint8_t* to = leaves + tree * kReplayRows;
    if (rows > kVectorBytes) {
      for (size_t row = 0; row < rows; row += kVectors * kVectorBytes) {
        replay_rows<Bytes, ByLevel, Masked, 1, kVectors>(own, form.steps, columns + row, to + row);
      }
    } else if (tree + kTrees > form.trees) {
      replay_rows<Bytes, ByLevel, Masked, 1, 1>(own, form.steps, columns, to);
    } else {
      rows <= sizeof(FewBytes)
          ? replay_rows<FewBytes, ByLevel, Masked, kTrees, 1>(own, form.steps, columns, to)
          : replay_rows<Bytes, ByLevel, Masked, kTrees, 1>(own, form.steps, columns, to);
      tree += kTrees - 1;
    }
  }
}

void replay(const ReplayStep* steps, Replay form, const uint8_t* columns, size_t rows, uint8_t* leaves) {
  (form.by_level ? replay_as<true, true>
   : form.masked ? replay_as<false, true>
                 : replay_as<false, false>)(steps, form, columns, rows, leaves);
}

#if defined(__AVX512F__)
// Returns how many rows it has done.
template <size_t Leaves>
size_t add_small_leaves(const LeafTables& tables, const uint8_t* leaves, size_t rows, double* scores) {
  constexpr size_t kTogether = 8;
  size_t row = 0;
  for (; row + kTogether * kWords <= rows; row += kTogether * kWords) {
    Doubles sums[kTogether];
    for (size_t i = 0; i < kTogether; ++i) sums[i] = load<Doubles>(scores + row + i * kWords);
    for (size_t tree = 0; tree < tables.trees; ++tree) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kTogether; ++i) {
        sums[i] += look_up_among<Leaves>(tables.values[tree],
                                         load_bytes(leaves + tree * kReplayRows + row + i * kWords));
      }
    }
    for (size_t i = 0; i < kTogether; ++i) store(scores + row + i * kWords, sums[i]);
  }
  return row;
}
#endif

void add_leaves(const LeafTables& tables, const uint8_t* leaves, size_t rows, double* scores) {
  constexpr size_t kTogether = 8;
  size_t row = 0;
#if defined(__AVX512F__)
  if (tables.most_leaves <= 64) {
    row = (tables.most_leaves <= 16   ? add_small_leaves<16>
           : tables.most_leaves <= 32 ? add_small_leaves<32>
                                      : add_small_leaves<64>)(tables, leaves, rows, scores);
  }
#endif
  for (; row < rows; row += kTogether) {
    double sums[kTogether];
    for (size_t i = 0; i < kTogether; ++i) sums[i] = scores[row + i];
    for (size_t tree = 0; tree < tables.trees; ++tree) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kTogether; ++i)
        sums[i] += tables.values[tree][leaves[tree * kReplayRows + row + i]];
    }
    for (size_t i = 0; i < kTogether; ++i) scores[row + i] = sums[i];
  }
}

}  // namespace
}  // namespace fastboost
