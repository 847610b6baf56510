// Radix sort of doubles, and of records keyed by one.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/types.hpp"

namespace fastboost {

// An integer that orders as `value` does, which must not be NaN. Both zeros get the same key.
[[gnu::always_inline]] inline uint64_t sort_key(double value) {
  value += 0.0;
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits ^ (static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | uint64_t{1} << 63);
}

// Two keys for any value. If it is NaN, the first is below all others, and the second above.
[[gnu::always_inline]] inline void write_keys(double value, Word* keys) {
  const Word missing = __builtin_isnan(value) ? UINT64_MAX : 0;
  keys[0] = sort_key(value) & ~missing;
  keys[1] = sort_key(value) | missing;
}

inline double key_value(uint64_t key) {
  const uint64_t bits = key ^ (static_cast<uint64_t>(static_cast<int64_t>(~key) >> 63) | uint64_t{1} << 63);
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// Stable. Three passes order the leading 33 bits of the keys' range, which nearly always is enough; runs
// that are still out of order are sorted on their own.
template <class T, class Key>
void radix_sort(T* items, size_t count, T* spare, const Key& key) {  // NOLINT(misc-no-recursion)
  constexpr int kBits = 11;
  constexpr size_t kMask = (size_t{1} << kBits) - 1;
  const auto before = [&](const T& a, const T& b) { return key(a) < key(b); };
  if (count < 256) {
    std::stable_sort(items, items + count, before);
    return;
  }
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
  for (size_t i = 0; i < count; ++i) {
    low = std::min(low, key(items[i]));
    high = std::max(high, key(items[i]));
  }
  const int dropped = std::max(0, bit_width(high - low) - 3 * kBits);
  const auto lead = [&](const T& item) { return (key(item) - low) >> dropped; };
  std::array<std::array<uint32_t, kMask + 1>, 3> starts{};
  for (size_t i = 0; i < count; ++i) {
    spare[i] = items[i];
    for (size_t pass = 0; pass < 3; ++pass) ++starts[pass][lead(items[i]) >> (pass * kBits) & kMask];
  }
  for (size_t pass = 0; pass < 3; ++pass) {
    uint32_t sum = 0;
    for (uint32_t& start : starts[pass]) sum += std::exchange(start, sum);
    const T* from = pass == 1 ? items : spare;
    T* to = pass == 1 ? spare : items;
    for (size_t i = 0; i < count; ++i) to[starts[pass][lead(from[i]) >> (pass * kBits) & kMask]++] = from[i];
  }
  for (size_t i = 1; i < count; ++i) {
    if (!before(items[i], items[i - 1])) continue;
    const uint64_t shared = lead(items[i]);
    size_t begin = i;
    while (begin > 0 && lead(items[begin - 1]) == shared) --begin;
    while (i < count && lead(items[i]) == shared) ++i;
    radix_sort(items + begin, i - begin, spare, key);
  }
}

}  // namespace fastboost
