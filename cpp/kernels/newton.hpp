// The Newton criterion (Chen and Guestrin, 2016, equations 5 to 7), for a number or a vector of them.
// With T the soft threshold of G by alpha, the best value is -T / (H + lambda) and scores T^2 / (H + lambda).
// A value held at a distance d from the best scores (H + lambda) d^2 less.
//
// Variance and Gini impurity are special cases. Under entropy, a class of weight n in N scores n log(n / N).
#pragma once

#include "kernels/kernels.hpp"

namespace fastboost {

template <class V>
struct NewtonFit {
  V value;
  V score;
};

template <class T, class V>
inline __attribute__((always_inline)) V soft_threshold(V gradient, T alpha, T slack) {
  const V reach = alpha * (1 - slack) - V{};
  const V above = gradient < reach ? gradient : reach;
  return gradient - (above > -reach ? above : -reach);
}

// `slack` raises the score by that share of its terms, to cover rounding where V is coarse.
template <class T, class V>
inline __attribute__((always_inline)) NewtonFit<V> newton_fit(V gradient, V hessian, T lambda, T alpha,
                                                              T lower, T upper, T slack) {
  const V zero{};
  const V shrunk = soft_threshold(gradient, alpha, slack);
  const V curvature = hessian + lambda;
  const V best = curvature > zero ? -shrunk / curvature : zero;
  const V capped = best < upper - zero ? best : upper - zero;
  const V value = capped > lower - zero ? capped : lower - zero;
  const V distance = value - best;
  return {value, -shrunk * best * (1 + slack) - curvature * distance * distance * (1 - slack)};
}

inline __attribute__((always_inline)) NewtonFit<double> fit_sums(const Criterion& criterion, const Sums& sums,
                                                                 const Bounds& bounds) {
  if (criterion.entropy) {
    if (sums.gradient >= 0 || sums.hessian <= 0) return {0, 0};
    const double share = static_cast<double>(-sums.gradient) / static_cast<double>(sums.hessian);
    return {share, static_cast<double>(-sums.gradient) * __builtin_log(share)};
  }
  return newton_fit(static_cast<double>(sums.gradient), static_cast<double>(sums.hessian), criterion.lambda,
                    criterion.alpha, bounds.lower, bounds.upper, 0.0);
}

inline __attribute__((always_inline)) Sums operator-(const Sums& a, const Sums& b) {
  return {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
}

inline __attribute__((always_inline)) Sums operator+(const Sums& a, const Sums& b) {
  return {a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count};
}

// A gain to 32 significant bits, so that two which differ only by the rounding of their terms are a tie.
inline __attribute__((always_inline)) double comparable(double gain) {
  const double spread = gain * (0x1p21 + 1);
  return spread - (spread - gain);
}

// The word that stands for some sums in one plane.
inline __attribute__((always_inline)) Word plane_word(const Sums& sums, bool packed, Packing packing,
                                                      size_t plane) {
  if (!packed) return plane == 0 ? sums.gradient : plane == 1 ? sums.hessian : sums.count;
  return ((static_cast<Word>(sums.gradient) << packing.hessian_bits) + sums.hessian) << packing.count_bits |
         sums.count;
}

// The sums at one position of a node's planes.
inline __attribute__((always_inline)) Sums sums_at(const Planes& planes, bool packed, Packing packing,
                                                   size_t position) {
  const auto first = static_cast<int64_t>(planes.plane[0][position]);
  if (!packed) {
    return {first, static_cast<int64_t>(planes.plane[1][position]),
            static_cast<int64_t>(planes.plane[2][position])};
  }
  return {first >> (packing.count_bits + packing.hessian_bits),
          first >> packing.count_bits & ((int64_t{1} << packing.hessian_bits) - 1),
          first & ((int64_t{1} << packing.count_bits) - 1)};
}

}  // namespace fastboost
