// exp(x) = 2^n exp(r), with |r| at most ln(2) / 2. Unlike a system's or NumPy's, it gives the same bits on
// any CPU.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

FASTBOOST_INLINE Doubles exponential(Doubles x) {
  constexpr double kLog2E = 0x1.71547652b82fep0;
  constexpr double kLn2High = 0x1.62e42feep-1;  // short enough to multiply by any n exactly
  constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  // In this order of arguments, NaN passes.
  x = lesser(splat<Doubles>(710.0), greater(splat<Doubles>(-746.0), x));
  const Doubles n = (x * kLog2E + kMagic) - kMagic;
  const Doubles r = (x - n * kLn2High) - n * kLn2Low;
  double coefficient = 1.0 / 6227020800;  // 13!
  auto series = splat<Doubles>(coefficient);
#pragma GCC unroll 16
  for (int power = 13; power > 2; --power) series = series * r + (coefficient *= power);
  // Two factors reach the subnormals and infinity, which one cannot.
  const auto power_of_two = [](Longs exponent) {
    return bits_as<Doubles>(bits_as<Words>(exponent + 1023) << 52);
  };
  const Longs half = nearest(n * 0.5);
  return (series * r * r + r + 1) * power_of_two(half) * power_of_two(nearest(n) - half);
}

void exponentiate(double* values, size_t count) {
  size_t i = 0;
  for (; i + kWords <= count; i += kWords) store(values + i, exponential(load<Doubles>(values + i)));
  if (i == count) return;
  Doubles rest{};
  for (size_t lane = 0; i + lane < count; ++lane) rest[lane] = values[i + lane];
  rest = exponential(rest);
  for (size_t lane = 0; i + lane < count; ++lane) values[i + lane] = rest[lane];
}

}  // namespace
}  // namespace fastboost
