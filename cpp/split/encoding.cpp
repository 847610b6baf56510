#include "split/encoding.hpp"

#include <algorithm>
#include <cmath>

namespace fastboost {
namespace {

constexpr int kCountBits = 15;
constexpr int kConstantCountBits = 16;
constexpr int kPreciseBits = 49;

Packing choose_packing(const GradientRange& range) {
  // The scan adds up the outputs' hessians in 32 bits.
  const int hessian_room = 31 - bit_width(range.outputs);
  if (range.constant_hessian && hessian_room >= kConstantCountBits) {
    return {kConstantCountBits, kConstantCountBits, false};
  }
  const int count_bits = std::min(bit_width(range.rows), kCountBits);
  const int hessian_bits = std::min((64 - count_bits) / 2 - 1, hessian_room);
  return {std::max(count_bits, 32 - hessian_bits), hessian_bits, false};
}

}  // namespace

double scale_within(double bound, double limit) {
  constexpr int kMaxExponent = 960;
  if (bound <= 0) return 1;
  int bound_exponent = 0;
  int limit_exponent = 0;
  const bool short_of =
      std::frexp(limit, &limit_exponent) < std::frexp(std::min(bound, 0x1p1023), &bound_exponent);
  return std::ldexp(1.0, std::min(limit_exponent - bound_exponent - (short_of ? 1 : 0), kMaxExponent));
}

Scales finest_scales(const GradientRange& range) {
  return {std::min(scale_within(range.peaks.gradient, 0x1p50), scale_within(range.gradient_sum, 0x1p61)),
          std::min(scale_within(range.peaks.hessian, 0x1p50), scale_within(range.hessian_sum, 0x1p61))};
}

Encoding choose_encoding(const GradientRange& range, bool precise) {
  Encoding encoding;
  encoding.outputs = range.outputs;
  // With this many outputs, a packed hessian would have next to no bits.
  precise |= range.outputs >= 2048;
  encoding.packing = precise ? Packing{kCountBits, 64 - kCountBits, true} : choose_packing(range);
  const Packing& packing = encoding.packing;
  encoding.capacity = std::min(range.rows, (size_t{1} << packing.count_bits) - 1);
  const size_t words = range.outputs * encoding.words_per_output();
  encoding.width = words <= 2 ? words : round_up(words, 4);
  if (precise) {
    const double limit = std::ldexp(1.0, kPreciseBits);
    encoding.scales = {scale_within(range.gradient_sum, limit), scale_within(range.hessian_sum, limit)};
    return encoding;
  }
  // Rounding can add a unit to each row.
  const auto block = static_cast<double>(encoding.capacity);
  const auto scale = [&](double peak, double sum, int bits) {
    return scale_within(std::min(sum, peak * block), std::ldexp(1.0, bits) - block - 1);
  };
  encoding.scales.gradient =
      scale(range.peaks.gradient, range.gradient_sum, 63 - packing.count_bits - packing.hessian_bits);
  encoding.scales.hessian = range.constant_hessian && range.rows > 0
                                ? 1 / range.peaks.hessian
                                : scale(range.peaks.hessian, range.hessian_sum, packing.hessian_bits);
  return encoding;
}

}  // namespace fastboost
