// Running sums along a sorted column, as candidates for the scan.
#pragma once

#include "kernels/cumulate.hpp"

namespace fastboost {
namespace {

void gather_sums(const SortedRows& entries, int count_bits, Sums& sums, const Planes& out) {
  using Pair = Vector<Word, 2>;
  constexpr size_t kAhead = 48;
  const SortedRows own = entries;
  alignas(kVectorBytes) Word pairs[2 * (kSortedChunk + kWords)];
#pragma GCC unroll 4
  for (size_t i = 0; i < own.count; ++i) {
    kIntoL1(own.words + own.rows[i + kAhead] * own.width);
    store(pairs + 2 * i, load<Pair>(own.words + own.rows[i] * own.width));
  }
  store(pairs + 2 * own.count, Words{});
  store(pairs + 2 * own.count + kWords, Words{});
  auto gradient = splat<Words>(static_cast<Word>(sums.gradient));
  auto hessian = splat<Words>(static_cast<Word>(sums.hessian));
  Longs count = lane_numbers<Longs>() + (sums.count + 1);
  const Planes to = out;
  for (size_t i = 0; i < own.count; i += kWords, count += int64_t{kWords}) {
    const auto first = load<Words>(pairs + 2 * i);
    const auto second = load<Words>(pairs + 2 * i + kWords);
    const Words hessians = running_sum(pick<0, 2>(first, second) >> count_bits);
    const Words gradients = running_sum(pick<1, 2>(first, second));
    store(to.plane[0] + i, gradient + gradients);
    store(to.plane[1] + i, hessian + hessians);
    gradient += pick<kWords - 1, 0>(gradients, gradients);
    hessian += pick<kWords - 1, 0>(hessians, hessians);
    store(to.plane[2] + i,
          load_longs(own.keys + i) == load_longs(own.keys + i + 1) ? splat<Longs>(kNoCandidate) : count);
  }
  sums = {static_cast<int64_t>(gradient[0]), static_cast<int64_t>(hessian[0]),
          sums.count + static_cast<int64_t>(own.count)};
}

}  // namespace
}  // namespace fastboost
