// Arithmetic on whole planes of histogram words. All of it is linear and exact.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

template <size_t Distance = 1>
FASTBOOST_INLINE Words running_sum(Words v) {
  if constexpr (Distance < kWords) {
    return running_sum<Distance * 2>(v + pick<kWords - Distance, 1>(Words{}, v));
  } else {
    return v;
  }
}

void cumulate(const Word* cells, size_t count, Word* sums) {
  Words carry{};
  size_t i = 0;
  for (; i + kWords <= count; i += kWords) {
    const Words run = running_sum(load<Words>(cells + i));
    store(sums + i, run + carry);
    carry += pick<kWords - 1, 0>(run, run);
  }
  for (Word sum = carry[0]; i < count; ++i) sums[i] = sum += cells[i];
}

void cumulate_from_end(const Word* cells, size_t count, Word total, Word* sums) {
  auto carry = splat<Words>(total);
  for (; count >= kWords; count -= kWords) {
    const auto own = load<Words>(cells + count - kWords);
    const Words run = running_sum(own);
    carry -= pick<kWords - 1, 0>(run, run);
    store(sums + count - kWords, carry + run - own);
  }
  for (Word sum = carry[0]; count-- > 0;) sums[count] = sum -= cells[count];
}

void add(Word* __restrict to, const Word* __restrict part, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] += part[i];
}

void subtract(Word* __restrict from, const Word* __restrict part, size_t count) {
  for (size_t i = 0; i < count; ++i) from[i] -= part[i];
}

template <bool Precise, bool Negate>
FASTBOOST_INLINE void unpack_as(const Word* __restrict words, size_t stride, Packing packing,
                                Word* __restrict gradient, Word* __restrict hessian, Word* __restrict count,
                                size_t size) {
  const int shift = packing.count_bits + packing.hessian_bits;
  const Word count_mask = (Word{1} << packing.count_bits) - 1;
  const Word hessian_mask = (Word{1} << packing.hessian_bits) - 1;
  const auto signed_as = [](Word value) { return Negate ? -value : value; };
  for (size_t i = 0; i < size; ++i) {
    const Word word = words[i * stride];
    gradient[i] += signed_as(Precise ? words[i * stride + 1] : static_cast<int64_t>(word) >> shift);
    hessian[i] += signed_as(word >> packing.count_bits & hessian_mask);
    count[i] += signed_as(word & count_mask);
  }
}

void unpack(const Word* words, size_t stride, Packing packing, int sign, const Planes& wide,
            Range positions) {
  Word* gradient = wide.plane[0] + positions.begin;
  Word* hessian = wide.plane[1] + positions.begin;
  Word* count = wide.plane[2] + positions.begin;
  const size_t size = positions.end - positions.begin;
  if (sign < 0) {
    unpack_as<false, true>(words, 1, packing, gradient, hessian, count, size);
  } else if (packing.precise) {
    unpack_as<true, false>(words, stride, packing, gradient, hessian, count, size);
  } else if (stride == 1) {
    unpack_as<false, false>(words, 1, packing, gradient, hessian, count, size);
  } else {
    unpack_as<false, false>(words, stride, packing, gradient, hessian, count, size);
  }
}

void pack(const Planes& planes, Packing packing, Range positions) {
  Word* __restrict gradient = planes.plane[0];
  const Word* __restrict hessian = planes.plane[1];
  const Word* __restrict count = planes.plane[2];
  for (size_t i = positions.begin; i < positions.end; ++i) {
    gradient[i] = ((gradient[i] << packing.hessian_bits) + hessian[i]) << packing.count_bits | count[i];
  }
}

}  // namespace
}  // namespace fastboost
