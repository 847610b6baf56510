// The steps of TreeSHAP at one split, over a block of rows. model/shap_walk.hpp gives the equations.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

unsigned shap_turn(const ShapSplit& given, const ReplayStep& step, const uint8_t* columns,
                   const double* alive, double* sides) {
  const ShapSplit split = given;
  const uint8_t* bins = columns + size_t{step.column} * kReplayRows;
  const int64_t mask = step.mask & UINT8_MAX;
  const int64_t threshold = step.threshold & UINT8_MAX;
  Words taken{};
  for (size_t row = 0; row < split.rows; row += kWords) {
    const Doubles live = alive != nullptr ? load<Doubles>(alive + row) : splat<Doubles>(1.0);
    const Doubles right = (load_bytes(bins + row) & mask) > threshold ? live : Doubles{};
    const Doubles left = live - right;
    store(sides + row, left);
    store(sides + split.rows + row, right);
    store(split.turn + row, left - live * split.left_share);
    taken |= bits_as<Words>(left) >> 61 | bits_as<Words>(right) >> 61 << 1;  // that bit is set in 1.0
  }
  return fold(taken, [](Words a, Words b) { return a | b; });
}

void shap_descend(const ShapSplit& given, bool right, double* reach) {
  const ShapSplit split = given;
  const double share = right ? 1 - split.left_share : split.left_share;
  for (size_t q = 0; q < split.points; ++q) {
    const double lean = right ? -split.lean[q] : split.lean[q];
    for (size_t row = 0, at = q * split.rows; row < split.rows; row += kWords, at += kWords) {
      store(reach + at, load<Doubles>(split.reach + at) * (share + load<Doubles>(split.turn + row) * lean));
    }
  }
}

template <bool LeftIsLeaf, bool RightIsLeaf>
void shap_ascend_as(const ShapSplit split, const double* left, const double* right, double* joined,
                    double* values, double* parts) {
  const auto left_leaf = splat<Doubles>(*left);
  const auto right_leaf = splat<Doubles>(*right);
  const double right_share = 1 - split.left_share;
  for (size_t row = 0; row < split.rows; row += kWords) {
    const auto turn = load<Doubles>(split.turn + row);
    Doubles sum{};
    for (size_t q = 0, at = row; q < split.points; ++q, at += split.rows) {
      const Doubles on_left = LeftIsLeaf ? left_leaf : load<Doubles>(left + at);
      const Doubles on_right = RightIsLeaf ? right_leaf : load<Doubles>(right + at);
      const Doubles shift = turn * split.lean[q];
      // A side of no share adds exactly nothing, so it may be left unvisited.
      store(joined + at, on_left * (split.left_share + shift) + on_right * (right_share - shift));
      const Doubles part = load<Doubles>(split.reach + at) * (on_left - on_right) * split.pull[q];
      if (parts != nullptr) store(parts + at, part * turn);
      sum += part;
    }
    store(values + row, load<Doubles>(values + row) + sum * turn);
  }
}

void shap_ascend(const ShapSplit& split, ShapSide left, ShapSide right, double* joined, double* values,
                 double* parts) {
  (left.is_leaf ? (right.is_leaf ? shap_ascend_as<true, true> : shap_ascend_as<true, false>)
                : (right.is_leaf ? shap_ascend_as<false, true> : shap_ascend_as<false, false>))(
      split, left.values, right.values, joined, values, parts);
}

void shap_pair(const ShapSplit& given, const double* parts, const double* alive, const double* if_alive,
               const double* if_dead, double* values) {
  const ShapSplit split = given;
  for (size_t row = 0; row < split.rows; row += kWords) {
    Doubles live{};
    Doubles dead{};
    for (size_t q = 0; q < split.points; ++q) {
      const auto part = load<Doubles>(parts + q * split.rows + row);
      live += part * if_alive[q];
      dead += part * if_dead[q];
    }
    store(values + row, load<Doubles>(values + row) + (load<Doubles>(alive + row) > 0 ? live : dead));
  }
}

}  // namespace
}  // namespace fastboost
