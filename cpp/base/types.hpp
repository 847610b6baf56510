// Index types, and the integer arithmetic that sizes things.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace fastboost {

using std::size_t;
using Row = uint32_t;
using NodeId = uint32_t;

// One cell of a histogram. Unsigned, so that sums of signed fields may wrap on the way.
using Word = uint64_t;

// Rows are kept in 32 bits, with room for a vector to run past the last.
constexpr size_t kMaxRows = 2'000'000'000;

struct Range {
  size_t begin = 0;
  size_t end = 0;
  [[nodiscard]] constexpr size_t size() const { return end - begin; }
};

constexpr size_t ceil_div(size_t count, size_t step) { return (count + step - 1) / step; }
constexpr size_t round_up(size_t count, size_t step) { return ceil_div(count, step) * step; }

constexpr int bit_width(uint64_t value) { return value == 0 ? 0 : 64 - __builtin_clzll(value); }

// The index-th of `parts` nearly equal pieces of [0, count).
constexpr Range piece(size_t count, size_t parts, size_t index) {
  return {count * index / parts, count * (index + 1) / parts};
}

// The index-th run of `step` items in [0, count).
constexpr Range tile(size_t count, size_t step, size_t index) {
  return {index * step, (index + 1) * step < count ? (index + 1) * step : count};
}

}  // namespace fastboost
