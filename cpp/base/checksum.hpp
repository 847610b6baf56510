// Detects accidental change at the speed of memory. Any change within one word changes the result.
#pragma once

#include <array>
#include <cstring>

#include "base/types.hpp"

namespace fastboost {

// `earlier` is the checksum of whatever came before.
inline uint64_t checksum(const void* data, size_t bytes, uint64_t earlier) {
  const auto mix = [](uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    return state << 29 | state >> 35;
  };
  std::array<uint64_t, 8> lanes{earlier, bytes};
  const auto add = [&](const char* from, size_t size) {
    std::array<uint64_t, 8> words{};
    std::memcpy(words.data(), from, size);
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i] = mix(lanes[i], words[i]);
  };
  const auto* at = static_cast<const char*>(data);
  for (; bytes >= sizeof lanes; at += sizeof lanes, bytes -= sizeof lanes) add(at, sizeof lanes);
  if (bytes > 0) add(at, bytes);
  uint64_t sum = 0;
  for (const uint64_t lane : lanes) sum = mix(sum, lane);
  return sum;
}

}  // namespace fastboost
