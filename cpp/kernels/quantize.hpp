// Passes over the gradients: their range, their fixed-point words, and their sums by leaf.
// Only maxima and integer sums cross rows, so no result depends on how the rows are shared out.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

// kWords rows. Absent ones are all zero.
struct GradientLanes {
  Doubles gradient;
  Doubles hessian;
  Longs count;
};

template <class T>
FASTBOOST_INLINE GradientLanes load_gradients(const T* gradient, const T* hessian, double constant,
                                              const uint8_t* in_bag) {
  GradientLanes lanes{to_doubles(load<Vector<T, kWords>>(gradient)), splat<Doubles>(constant),
                      splat<Longs>(1)};
  if (hessian != nullptr) lanes.hessian = to_doubles(load<Vector<T, kWords>>(hessian));
  if (in_bag != nullptr) {
    const auto present = load_bytes(in_bag) != 0;
    lanes = {present ? lanes.gradient : Doubles{}, present ? lanes.hessian : Doubles{},
             present ? lanes.count : Longs{}};
  }
  return lanes;
}

// Calls visit(first row, number of rows, lanes).
template <class T, class Visit>
FASTBOOST_INLINE void visit_typed(const GradientView view, Range rows, Visit& visit) {
  const auto* gradient = static_cast<const T*>(view.gradient);
  const auto* hessian = static_cast<const T*>(view.hessian);
  size_t row = rows.begin;
  for (; row + kWords <= rows.end; row += kWords) {
    visit(row, kWords,
          load_gradients(gradient + row, hessian != nullptr ? hessian + row : nullptr, view.constant_hessian,
                         view.in_bag != nullptr ? view.in_bag + row : nullptr));
  }
  if (row == rows.end) return;
  T last_gradient[kWords] = {};
  T last_hessian[kWords] = {};
  uint8_t present[kWords] = {};
  for (size_t i = 0; row + i < rows.end; ++i) {
    last_gradient[i] = gradient[row + i];
    if (hessian != nullptr) last_hessian[i] = hessian[row + i];
    present[i] = view.in_bag != nullptr ? view.in_bag[row + i] : 1;
  }
  visit(row, rows.end - row,
        load_gradients(last_gradient, hessian != nullptr ? last_hessian : nullptr, view.constant_hessian,
                       present));
}

template <class Visit>
FASTBOOST_INLINE void visit_gradients(const GradientView& view, Range rows, Visit visit) {
  if (view.is_double) {
    visit_typed<double>(view, rows, visit);
  } else {
    visit_typed<float>(view, rows, visit);
  }
}

FASTBOOST_INLINE Doubles absolute(Doubles x) { return bits_as<Doubles>(bits_as<Longs>(x) & INT64_MAX); }

struct SumLanes {
  Longs gradient{};
  Longs hessian{};
  Longs count{};

  FASTBOOST_INLINE void add(Longs g, Longs h, Longs c) {
    gradient += g;
    hessian += h;
    count += c;
  }
  [[nodiscard]] Sums total() const { return {lane_sum(gradient), lane_sum(hessian), lane_sum(count)}; }
};

// As unsigned integers, NaN and negative numbers lie above infinity, and the others keep their order.
__attribute__((flatten)) Peaks peaks(const GradientView& view, Range rows) {
  constexpr Word kInfinity = 0x7FF0000000000000;
  Longs gradient{};
  Words hessian{};
  visit_gradients(view, rows, [&](size_t, size_t, const GradientLanes& lanes) {
    gradient = greater(gradient, bits_as<Longs>(absolute(lanes.gradient)));
    hessian = greater(hessian, bits_as<Words>(lanes.hessian + 0.0));
  });
  const Word gradient_bits = lane_max(gradient);
  const Word hessian_bits = lane_max(hessian);
  return {bits_as<double>(gradient_bits), bits_as<double>(hessian_bits),
          gradient_bits < kInfinity && hessian_bits < kInfinity};
}

__attribute__((flatten)) Sums magnitudes(const GradientView& view, Range rows, Scales scales) {
  SumLanes sums;
  visit_gradients(view, rows, [&](size_t, size_t, const GradientLanes& lanes) {
    sums.add(nearest(absolute(lanes.gradient) * scales.gradient), nearest(lanes.hessian * scales.hessian),
             lanes.count);
  });
  return sums.total();
}

// The multipliers of Wellons's "lowbias32" hash.
constexpr uint32_t kHashFirst = 0x7FEB352D;
constexpr uint32_t kHashSecond = 0x846CA68B;

// 32 random bits for each row number.
FASTBOOST_INLINE Words hash_rows(Words rows, uint32_t key) {
  Words x = multiply_low(rows ^ Word{key}, kHashFirst);
  x = multiply_low(x ^ (x >> 15), kHashSecond);
  return x ^ (x >> 16);
}

// From 16 random bits, a value strictly inside (-1/2, 1/2): a whole number plus it rounds to itself.
FASTBOOST_INLINE Doubles dither(Words bits) {
  return bits_as<Doubles>(bits << 36 | 0x3FF0000800000000) - 1.5;
}

__attribute__((flatten)) Sums quantize(const GradientView& view, Range rows, const Rounding& how, Word* words,
                                       size_t width) {
  const Rounding rounding = how;
  const Packing packing = rounding.packing;
  SumLanes sums;
  visit_gradients(view, rows, [&](size_t row, size_t count, const GradientLanes& lanes) {
    const Words bits = hash_rows(lane_numbers<Words>() + (row + rounding.first_row), rounding.key);
    const Longs gradient = nearest(lanes.gradient * rounding.scales.gradient + dither(bits & 0xFFFF));
    const Longs hessian = nearest(lanes.hessian * rounding.scales.hessian + dither(bits >> 16));
    sums.add(gradient, hessian, lanes.count);
    Words word = bits_as<Words>(hessian) << packing.count_bits | bits_as<Words>(lanes.count);
    if (!packing.precise) word |= bits_as<Words>(gradient) << (packing.count_bits + packing.hessian_bits);
    if (width == 1 && count == kWords) {
      store(words + row, word);
      return;
    }
    for (size_t i = 0; i < count; ++i) {
      words[(row + i) * width] = word[i];
      if (packing.precise) words[(row + i) * width + 1] = gradient[i];
    }
  });
  return sums.total();
}

template <size_t Half, size_t... I>
FASTBOOST_INLINE Longs interleave(Longs a, Longs b, std::index_sequence<I...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (Half * kWords / 2 + I / 2 + I % 2 * kWords)...);
}

__attribute__((flatten)) void sum_leaves(const GradientView& view, Range rows, Scales scales,
                                         const NodeId* leaves, Word* sums, size_t stride, size_t copies) {
  using Pair = Vector<Word, 2>;
  constexpr size_t kTile = 256;
  alignas(kVectorBytes) Word pairs[2 * kTile];
  Word* sets[4];
  for (size_t i = 0; i < 4; ++i) sets[i] = sums + (i & (copies - 1)) * stride;
  for (size_t begin = rows.begin; begin < rows.end; begin += kTile) {
    const size_t count = lesser(kTile, rows.end - begin);
    visit_gradients(view, {begin, begin + count}, [&](size_t row, size_t, const GradientLanes& lanes) {
      const Longs gradient = nearest(lanes.gradient * scales.gradient);
      const Longs hessian = nearest(lanes.hessian * scales.hessian);
      Word* to = pairs + 2 * (row - begin);
      store(to, interleave<0>(gradient, hessian, std::make_index_sequence<kWords>{}));
      store(to + kWords, interleave<1>(gradient, hessian, std::make_index_sequence<kWords>{}));
    });
    const auto add = [&](Word* set, size_t i) {
      Word* sum = set + 2 * size_t{leaves[begin + i]};
      store(sum, load<Pair>(sum) + load<Pair>(pairs + 2 * i));
    };
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
      for (size_t set = 0; set < 4; ++set) add(sets[set], i + set);
    }
    for (; i < count; ++i) add(sums, i);
  }
}

}  // namespace
}  // namespace fastboost
