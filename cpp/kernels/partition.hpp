// Stable partition of a node's rows. Sides come from scalar look-ups, which beat a hardware gather, and
// move by vector compression.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

// One array on its way to the two sides. The left side is written in place.
struct Moving {
  uint32_t* items;
  uint32_t* spare;
};

// side(row) is 0xFF for the left, or else 0. The first array holds the rows.
template <size_t Arrays, class Side>
FASTBOOST_INLINE size_t partition_by(const Moving (&arrays)[Arrays], size_t count, Side side) {
  const Row* rows = arrays[0].items;
  size_t left = 0;
  size_t i = 0;
#ifdef FASTBOOST_SHUFFLES
  // The look-ups run a tile ahead of the compression, so that their stores have landed when it loads them.
  constexpr size_t kTile = 512;
  constexpr uint32_t kAllLanes = (1U << kFloats) - 1;
  alignas(kVectorBytes) uint8_t sides[kTile];
  while (count - i >= kVectorBytes) {
    const size_t size = lesser(kTile, (count - i) / kVectorBytes * kVectorBytes);
    for (size_t j = 0; j < size; j += 16) {
#pragma GCC unroll 16
      for (size_t k = 0; k < 16; ++k) sides[j + k] = side(rows[i + j + k]);
    }
    for (size_t j = 0; j < size; j += kVectorBytes) {
      uint64_t masks = byte_mask(load<Bytes>(sides + j));
      for (size_t part = 0; part < 4; ++part, masks >>= kFloats, i += kFloats) {
        const uint32_t mask = masks & kAllLanes;
        for (const Moving& array : arrays) {
          const auto lanes = load<Uints>(array.items + i);
          store(array.items + left, compress(lanes, mask));
          store(array.spare + (i - left), compress(lanes, mask ^ kAllLanes));
        }
        left += __builtin_popcount(mask);
      }
    }
  }
#endif
  for (; i < count; ++i) {
    const size_t goes_left = side(rows[i]) & 1;
    for (const Moving& array : arrays) array.items[left] = array.spare[i - left] = array.items[i];
    left += goes_left;
  }
  for (const Moving& array : arrays)
    std::memcpy(array.items + left, array.spare, (count - left) * sizeof(Row));
  return left;
}

size_t partition(Row* rows, size_t count, const void* bins, bool two_bytes, const uint8_t* goes_left,
                 Row* spare) {
  const auto by = [&](const auto* typed) {
    return partition_by<1>({{rows, spare}}, count,
                           [typed, goes_left](Row row) { return goes_left[typed[row]]; });
  };
  return two_bytes ? by(static_cast<const uint16_t*>(bins)) : by(static_cast<const uint8_t*>(bins));
}

size_t partition_keyed(Row* rows, uint32_t* keys, size_t count, const uint8_t* goes_left, Row* spare_rows,
                       uint32_t* spare_keys) {
  return partition_by<2>({{rows, spare_rows}, {keys, spare_keys}}, count,
                         [goes_left](Row row) { return static_cast<uint8_t>(-goes_left[row]); });
}

// Non-zero where a byte has its bit in a set of 256.
FASTBOOST_INLINE Bytes members(const uint8_t* set, Bytes bytes) {
#ifdef FASTBOOST_SHUFFLES
  constexpr uint8_t kBits[16] = {1, 2, 4, 8, 16, 32, 64, 128};
  const Bytes index = bits_as<Bytes>(bits_as<Uints>(bytes) >> 3) & 15;
  return (bytes < 128 ? look_up_bytes(set, index) : look_up_bytes(set + 16, index)) &
         look_up_bytes(kBits, bytes & 7);
#else
  for (size_t i = 0; i < kVectorBytes; ++i) bytes[i] = set[bytes[i] / 8] >> bytes[i] % 8 & 1;
  return bytes;
#endif
}

// Calls use(a function from a vector of bins to whether each goes right).
template <class Use>
FASTBOOST_INLINE void with_test(const ByteTest test, Use use) {
  if (test.by_set) {
    use([&](Bytes bin) { return members(test.set, bin) != 0; });
  } else {
    use([&](Bytes bin) { return bin - test.first <= static_cast<uint8_t>(test.last - test.first); });
  }
}

void move_rows(const ByteMove& move, const uint8_t* bins, size_t count, uint8_t* nodes) {
  const auto node = splat<Bytes>(move.node);
  const auto left = splat<Bytes>(move.left);
  with_test(move.test, [&](auto goes_right) {
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i += kVectorBytes) {
      const auto at = load<Bytes>(nodes + i);
      const Bytes child = goes_right(load<Bytes>(bins + i)) ? left + 1 : left;
      store(nodes + i, at == node ? child : at);
    }
  });
}

#if defined(__AVX2__)
// Tests every row of the span at once. A vector of rows then finds its bits in one window, by a shuffle.
size_t partition_close(Row* rows, size_t count, const uint8_t* bins, const ByteTest& test, uint32_t* bits,
                       Row* spare) {
  using Mask = std::conditional_t<kVectorBytes == 64, uint64_t, uint32_t>;
  constexpr uint32_t kAllLanes = (1U << kFloats) - 1;
  const Row base = rows[0] / 64 * 64;
  with_test(test, [&, end = size_t{rows[count - 1]}](auto goes_right) {
    for (size_t row = base; row <= end; row += kVectorBytes) {
      store(bits + (row - base) / 32,
            static_cast<Mask>(byte_mask(bits_as<Bytes>(goes_right(load<Bytes>(bins + row))))));
    }
  });
  const auto bit_of = [&](Row row) { return bits[(row - base) / 32] >> row % 32 & 1; };
  size_t right = 0;
  size_t i = 0;
  for (; i + kFloats <= count; i += kFloats) {
    const auto lanes = load<Uints>(rows + i);
    const uint32_t window = rows[i] / 32;
    uint32_t mask = 0;
    if (rows[i + kFloats - 1] / 32 - window < kFloats) {
      mask = sign_mask(permute(load<Uints>(bits + (window - base / 32)), (lanes >> 5) - window)
                       << (~lanes & 31));
    } else {
      for (size_t lane = 0; lane < kFloats; ++lane) mask |= bit_of(rows[i + lane]) << lane;
    }
    store(rows + (i - right), compress(lanes, mask ^ kAllLanes));
    store(spare + right, compress(lanes, mask));
    right += __builtin_popcount(mask);
  }
  for (; i < count; ++i) {
    const Row row = rows[i - right] = spare[right] = rows[i];
    right += bit_of(row);
  }
  std::memcpy(rows + (count - right), spare, right * sizeof(Row));
  return count - right;
}
constexpr auto kPartitionClose = partition_close;
#else
constexpr auto kPartitionClose = nullptr;
#endif

}  // namespace
}  // namespace fastboost
