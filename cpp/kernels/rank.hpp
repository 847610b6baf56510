// The places that keys would take in a stable sort. Short lists are ranked by counting, which has no
// branch to mispredict, and long ones by radix.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

void rank_by_counting(const uint32_t* keys, size_t count, uint32_t* places) {
  for (size_t first = 0; first < count; first += kFloats) {
    const auto own = load<Uints>(keys + first);
    const Uints numbers = lane_numbers<Uints>() + static_cast<uint32_t>(first);
    const size_t end = lesser(count, first + kFloats);
    Ints below{};
    for (size_t i = 0; i < first; ++i) below -= keys[i] <= own;
    for (size_t i = first; i < end; ++i)
      below -= static_cast<uint32_t>(i) < numbers ? keys[i] <= own : keys[i] < own;
    for (size_t i = end; i < count; ++i) below -= keys[i] < own;
    store(places + first, below);
  }
}

void rank_by_radix(const uint32_t* keys, size_t count, uint32_t* places) {
  uint32_t starts[4][256] = {};
  uint32_t* order[2] = {places + count, places + 2 * count};
  for (size_t i = 0; i < count; ++i) {
    order[0][i] = i;
    for (size_t pass = 0; pass < 4; ++pass) ++starts[pass][keys[i] >> 8 * pass & 255];
  }
  for (size_t pass = 0; pass < 4; ++pass) {
    uint32_t sum = 0;
    for (uint32_t& start : starts[pass]) {
      sum += start;
      start = sum - start;
    }
    for (size_t i = 0; i < count; ++i) {
      const uint32_t item = order[pass % 2][i];
      order[1 - pass % 2][starts[pass][keys[item] >> 8 * pass & 255]++] = item;
    }
  }
  for (size_t i = 0; i < count; ++i) places[order[0][i]] = i;
}

void rank(const uint32_t* keys, size_t count, uint32_t* places) {
  (count <= 20 * kFloats ? rank_by_counting : rank_by_radix)(keys, count, places);
}

}  // namespace
}  // namespace fastboost
