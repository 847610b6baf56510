// The gradients of a query's pairs. These are float sums, so their last bits depend on the vector width.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

FASTBOOST_INLINE Floats magnitude(Floats x) { return bits_as<Floats>(bits_as<Ints>(x) & INT32_MAX); }

float add_pairs(const QueryPairs& query, Range leaders) {
  const QueryPairs q = query;
  const bool spread_out = q.score[0] != q.score[q.count - 1];
  Floats pulls{};
  for (size_t i = leaders.begin; i < leaders.end; ++i) {
    Floats gradient{};
    Floats hessian{};
    // Whole vectors, so that each load meets the store of the leader before.
    for (size_t j = (i + 1) / kFloats * kFloats; j < q.count; j += kFloats) {
      const Ints numbers = lane_numbers<Ints>() + static_cast<int32_t>(j);
      const Ints outside =
          (numbers - static_cast<int32_t>(i + 1)) | (static_cast<int32_t>(q.count - 1) - numbers);
      const Floats lead = outside < 0 ? Floats{} : q.gain[i] - load<Floats>(q.gain + j);
      Floats weight = lead == 0 ? Floats{} : splat<Floats>(1.0F);
      if (q.discount != nullptr) {
        weight = magnitude(lead * (q.discount[i] - load<Floats>(q.discount + j)));
        if (spread_out) weight /= 0.01F + magnitude(q.score[i] - load<Floats>(q.score + j));
      }
      const auto odds = load<Floats>(q.odds + j);
      const Floats share = 1 / (q.odds[i] + odds);
      const Floats pull = weight * ((lead > 0 ? odds : splat<Floats>(q.odds[i])) * share);
      const Floats own = lead > 0 ? -pull : pull;
      const Floats curvature = weight * (odds * share) * (q.odds[i] * share);
      store(q.gradient + j, load<Floats>(q.gradient + j) - own);
      store(q.hessian + j, load<Floats>(q.hessian + j) + curvature);
      gradient += own;
      hessian += curvature;
      pulls += pull;
    }
    q.gradient[i] += lane_sum(gradient);
    q.hessian[i] += lane_sum(hessian);
  }
  return lane_sum(pulls);
}

}  // namespace
}  // namespace fastboost
