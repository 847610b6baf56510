// Draws rows. A row's draw is a hash of its global number, so it does not depend on who holds the row.
#pragma once

#include "kernels/quantize.hpp"

namespace fastboost {
namespace {

__attribute__((flatten)) void add_importance(const GradientView& view, Range rows, Scales scales,
                                             float* squares) {
  using Narrow = Vector<float, kWords>;
  visit_gradients(view, rows, [&](size_t row, size_t, const GradientLanes& lanes) {
    const Doubles gradient = lanes.gradient * scales.gradient;
    const Doubles hessian = lanes.hessian * scales.hessian;
    float* to = squares + (row - rows.begin);
    store(to, load<Narrow>(to) + __builtin_convertvector(gradient * gradient + hessian * hessian, Narrow));
  });
}

void draw_rows(const RowDraw& how, Range rows, const float* __restrict squares, uint8_t* __restrict in_bag,
               float* __restrict factors) {
  const RowDraw draw = how;
  const size_t count = rows.end - rows.begin;
  const auto first = static_cast<uint32_t>(draw.first_row + rows.begin);
  for (size_t i = 0; i < count; ++i) {
    uint32_t bits = ((first + static_cast<uint32_t>(i)) ^ draw.key) * kHashFirst;
    bits = (bits ^ bits >> 15) * kHashSecond;
    bits ^= bits >> 16;
    const float toss = static_cast<float>(static_cast<int32_t>(bits >> 8)) * 0x1p-24F;
    const float tiebreak = static_cast<float>(static_cast<int32_t>(bits * kHashFirst >> 8)) * 0x1p-24F;
    const float certain = tiebreak < draw.tied_share ? draw.tied : draw.certain;
    const float proportional =
        lesser(1.0F, draw.base_chance + __builtin_sqrtf(squares[i]) * draw.chance_per_importance);
    const float chance = squares[i] >= certain ? 1.0F : proportional;
    const float factor = 1 / chance;
    in_bag[i] = toss < chance ? 1 : 0;
    factors[i] = toss < chance ? factor : 0;
  }
}

void scale_rows(void* values, bool is_double, const float* __restrict factors, size_t count) {
  const auto scale = [&](auto* __restrict typed) {
    for (size_t i = 0; i < count; ++i) typed[i] *= factors[i];
  };
  if (is_double) {
    scale(static_cast<double*>(values));
  } else {
    scale(static_cast<float*>(values));
  }
}

}  // namespace
}  // namespace fastboost
