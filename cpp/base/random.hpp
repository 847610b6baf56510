// Randomness keyed by seed and purpose, so that no draw depends on threads or on earlier draws.
// The mixer is SplitMix64 (Steele, Lea and Flood, 2014).
#pragma once

#include "base/types.hpp"

namespace fastboost {

enum class Purpose : uint8_t { kTree, kRounding, kTreeColumns, kLevelColumns, kNodeColumns, kRowSample };

class Random {
 public:
  Random(uint64_t seed, Purpose purpose, uint64_t index = 0)
      : state_(mix(mix(mix(seed + kStep) + static_cast<uint64_t>(purpose)) + index)) {}

  uint64_t next() { return mix(state_ += kStep); }

  // Uniform on [0, bound), for a bound under 2^32.
  size_t below(size_t bound) { return ((next() >> 32) * bound) >> 32; }

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;

  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  uint64_t state_;
};

// Calls visit(row) on a fixed, ascending sample: one row from each of `size` equal strata, so that
// neither sorted nor periodic data can bias it. With size >= rows, that is every row.
template <class Visit>
void for_sampled_rows(size_t rows, size_t size, Visit visit) {
  Random random(0, Purpose::kRowSample);
  if (size > rows) size = rows;
  const double step = static_cast<double>(rows) / static_cast<double>(size);
  size_t begin = 0;
  for (size_t i = 1; i <= size; ++i) {
    const size_t end = i == size ? rows : static_cast<size_t>(step * static_cast<double>(i));
    visit(begin + random.below(end - begin));
    begin = end;
  }
}

}  // namespace fastboost
