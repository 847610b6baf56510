// How one tree's gradients become integers.
//
// A packed word holds a row's gradient, hessian and count, and the sums of up to `capacity` rows fit in it.
// Larger nodes are filled in blocks of that many rows and kept as wide planes, so precision does not fall
// as rows are added. Where even single rows get too few units, a precise encoding takes two words a row.
// Scales are powers of two, so gradients with few significant bits are summed exactly.
#pragma once

#include "kernels/kernels.hpp"

namespace fastboost {

// Over all workers' rows in the bag, and over all outputs.
struct GradientRange {
  size_t rows = 0;
  size_t outputs = 1;
  Peaks peaks;
  double gradient_sum = 0;  // of absolute values: an upper bound, for any one output
  double hessian_sum = 0;
  bool constant_hessian = false;
};

struct Encoding {
  Packing packing;
  Scales scales;
  size_t outputs = 1;
  size_t capacity = 0;
  size_t width = 1;  // words per row, padded to what the fill kernels take

  [[nodiscard]] size_t words_per_output() const { return packing.precise ? 2 : 1; }
  [[nodiscard]] bool packs(int64_t count) const {
    return !packing.precise && static_cast<size_t>(count) <= capacity;
  }

  // From the units of the sums to real ones.
  [[nodiscard]] double real_value(double value) const { return value * (scales.hessian / scales.gradient); }
  [[nodiscard]] double real_gain(double gain) const { return real_value(gain) / scales.gradient; }
};

Encoding choose_encoding(const GradientRange& range, bool precise);

// The largest power of two that keeps bound * scale within `limit`.
double scale_within(double bound, double limit);

// The finest scales at which no row exceeds 2^50 and no sum 2^61.
Scales finest_scales(const GradientRange& range);

}  // namespace fastboost
