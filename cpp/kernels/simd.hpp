// The compiler's vector types at the width of the current instruction set, and the few primitives that
// need code of their own for each set.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/kernels.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(FASTBOOST_NEON)
#include <arm_neon.h>
#endif

#define FASTBOOST_INLINE inline __attribute__((always_inline))

namespace fastboost {
namespace {

#if defined(__AVX512F__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif

template <class T, size_t N>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * N)));  // NOLINT(modernize-use-using)
};
template <class T, size_t N = kVectorBytes / sizeof(T)>
using Vector = typename VectorOf<T, N>::type;

constexpr size_t kWords = kVectorBytes / 8;
constexpr size_t kFloats = kVectorBytes / 4;
using Words = Vector<Word>;
using Longs = Vector<int64_t>;
using Doubles = Vector<double>;
using Ints = Vector<int32_t>;
using Uints = Vector<uint32_t>;
using Floats = Vector<float>;
using Bytes = Vector<uint8_t>;

template <class V>
FASTBOOST_INLINE V load(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
FASTBOOST_INLINE void store(void* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

// Prefetches.
constexpr auto kIntoL2 = [](const void* at) __attribute__((always_inline)) { __builtin_prefetch(at, 0, 2); };
constexpr auto kIntoL1 = [](const void* at) __attribute__((always_inline)) { __builtin_prefetch(at, 0, 3); };

template <class To, class From>
FASTBOOST_INLINE To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load<To>(&value);
}

// For scalars and vectors alike.
template <class V>
FASTBOOST_INLINE V lesser(V a, V b) {
  return a < b ? a : b;
}
template <class V>
FASTBOOST_INLINE V greater(V a, V b) {
  return a > b ? a : b;
}
template <class V, class T>
FASTBOOST_INLINE V splat(T value) {
  return value - V{};
}

template <class V>
constexpr size_t kLanes = sizeof(V) / sizeof(V{}[0]);

template <class V>
FASTBOOST_INLINE V lane_numbers() {
  V numbers{};
  for (size_t lane = 0; lane < kLanes<V>; ++lane) numbers[lane] = lane;
  return numbers;
}

// Lane i of the result is lane First + i * Step of a followed by b.
template <size_t First, size_t Step, class V, size_t... I>
FASTBOOST_INLINE auto pick_lanes(V a, V b, std::index_sequence<I...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + I * Step)...);
}
template <size_t First, size_t Step, class V>
FASTBOOST_INLINE V pick(V a, V b) {
  return pick_lanes<First, Step>(a, b, std::make_index_sequence<kLanes<V>>{});
}

// Combines all lanes, pairwise.
template <class V, class Combine, size_t Distance = kLanes<V> / 2>
FASTBOOST_INLINE auto fold(V v, Combine combine) {
  v = combine(v, pick<Distance, 1>(v, v));
  if constexpr (Distance == 1) {
    return v[0];
  } else {
    return fold<V, Combine, Distance / 2>(v, combine);
  }
}
template <class V>
FASTBOOST_INLINE auto lane_sum(V v) {
  return fold(v, [](V a, V b) { return a + b; });
}
template <class V>
FASTBOOST_INLINE auto lane_max(V v) {
  return fold(v, [](V a, V b) { return greater(a, b); });
}

// Adding this leaves a double's nearest integer in its low bits. Exact below 2^51, on any instruction set.
constexpr double kMagic = 0x1.8p52;
constexpr Word kMagicBits = 0x4338000000000000;  // unsigned, since lanes of padding may wrap

FASTBOOST_INLINE Longs nearest(Doubles x) { return bits_as<Longs>(bits_as<Words>(x + kMagic) - kMagicBits); }
FASTBOOST_INLINE Doubles to_doubles(Longs x) {
  return bits_as<Doubles>(bits_as<Words>(x) + kMagicBits) - kMagic;
}

// Lane by lane. GCC would split these conversions into halves.
FASTBOOST_INLINE Doubles to_doubles(Vector<float, kWords> x) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xFF, x);
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(x);
#else
  return __builtin_convertvector(x, Doubles);
#endif
}
FASTBOOST_INLINE Doubles to_doubles(Doubles x) { return x; }

// kWords bytes, one to a lane.
FASTBOOST_INLINE Longs load_bytes(const uint8_t* from) {
#if defined(__AVX512F__)
  return bits_as<Longs>(_mm512_maskz_cvtepu8_epi64(0xFF, _mm_cvtsi64_si128(load<int64_t>(from))));
#elif defined(__AVX2__)
  return bits_as<Longs>(_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(load<int32_t>(from))));
#else
  return Longs{from[0], from[1]};
#endif
}

// kWords 32-bit numbers, one to a lane.
FASTBOOST_INLINE Longs load_longs(const uint32_t* from) {
#if defined(__AVX512F__)
  return bits_as<Longs>(_mm512_maskz_cvtepu32_epi64(0xFF, load<__m256i>(from)));
#elif defined(__AVX2__)
  return bits_as<Longs>(_mm256_cvtepu32_epi64(load<__m128i>(from)));
#else
  return Longs{from[0], from[1]};
#endif
}

// The product of the low 32 bits of each lane with `factor`.
FASTBOOST_INLINE Words multiply_low(Words x, uint32_t factor) {
  return bits_as<Words>(bits_as<Uints>(x) * bits_as<Uints>(splat<Words>(Word{factor})));
}

// Bit i is set where lane i of a is at least that of b.
FASTBOOST_INLINE uint32_t at_least(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GE_OQ));
#else
  return lane_sum((a >= b) & Ints{1, 2, 4, 8});
#endif
}

#if defined(__AVX512F__)
FASTBOOST_INLINE Uints permute(Uints table, Uints index) {
  return bits_as<Uints>(
      _mm512_maskz_permutexvar_epi32(0xFFFF, bits_as<__m512i>(index), bits_as<__m512i>(table)));
}
FASTBOOST_INLINE uint32_t sign_mask(Uints v) { return _mm512_movepi32_mask(bits_as<__m512i>(v)); }
#elif defined(__AVX2__)
FASTBOOST_INLINE Uints permute(Uints table, Uints index) {
  return bits_as<Uints>(_mm256_permutevar8x32_epi32(bits_as<__m256i>(table), bits_as<__m256i>(index)));
}
FASTBOOST_INLINE uint32_t sign_mask(Uints v) { return _mm256_movemask_ps(bits_as<Floats>(v)); }
#endif

#if defined(__AVX512F__) || defined(__AVX2__) || defined(FASTBOOST_NEON)
#define FASTBOOST_SHUFFLES

// Bit i is set where byte i, which is 0 or 0xFF, is set.
FASTBOOST_INLINE uint64_t byte_mask(Bytes bytes) {
#if defined(__AVX512F__)
  return _mm512_movepi8_mask(bits_as<__m512i>(bytes));
#elif defined(__AVX2__)
  return static_cast<uint32_t>(_mm256_movemask_epi8(bits_as<__m256i>(bytes)));
#else
  const Words bits = bits_as<Words>(bytes) & 0x8040201008040201;
  return (bits[0] * 0x0101010101010101 >> 56) | (bits[1] * 0x0101010101010101 >> 56 << 8);
#endif
}

// Entry index[i] of a table of 16 bytes.
FASTBOOST_INLINE Bytes look_up_bytes(const uint8_t* table, Bytes index) {
#if defined(__AVX512F__)
  return bits_as<Bytes>(_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xFFFF, load<__m128i>(table)),
                                            bits_as<__m512i>(index)));
#elif defined(__AVX2__)
  return bits_as<Bytes>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(table)), bits_as<__m256i>(index)));
#else
  return bits_as<Bytes>(vqtbl1q_u8(load<uint8x16_t>(table), bits_as<uint8x16_t>(index)));
#endif
}

#if !defined(__AVX512F__)
// For each mask, the shuffle that brings its lanes to the front.
struct CompressTable {
  alignas(kVectorBytes) uint32_t lanes[1 << kFloats][kFloats] = {};
  constexpr CompressTable() {
    for (uint32_t mask = 0; mask < 1 << kFloats; ++mask) {
      uint32_t count = 0;
      for (uint32_t lane = 0; lane < kFloats; ++lane) {
        // AVX2 shuffles lanes, and NEON shuffles bytes.
        if ((mask >> lane & 1) != 0)
          lanes[mask][count++] = kFloats == 8 ? lane : lane * 0x04040404 + 0x03020100;
      }
    }
  }
};
constexpr CompressTable kCompressTable;
#endif

// The lanes in `mask`, at the front.
FASTBOOST_INLINE Uints compress(Uints v, uint32_t mask) {
#if defined(__AVX512F__)
  return bits_as<Uints>(_mm512_maskz_compress_epi32(mask, bits_as<__m512i>(v)));
#elif defined(__AVX2__)
  return permute(v, load<Uints>(kCompressTable.lanes[mask]));
#else
  return bits_as<Uints>(vqtbl1q_u8(bits_as<uint8x16_t>(v), load<uint8x16_t>(kCompressTable.lanes[mask])));
#endif
}
#endif

}  // namespace
}  // namespace fastboost
