// Gauss-Legendre quadrature on [0, 1]. With n points it is exact for polynomials below degree 2n.
#pragma once

#include <cmath>
#include <vector>

#include "base/types.hpp"

namespace fastboost {

struct Quadrature {
  std::vector<double> points;
  std::vector<double> weights;

  // Newton's method finds each root of the Legendre polynomial of degree n.
  explicit Quadrature(size_t n) {
    const auto degree = static_cast<double>(n);
    for (size_t i = 0; i < n; ++i) {
      // Rounded, so that the last bits of the system's cosine do not matter.
      double x =
          std::round(std::cos(M_PI * (static_cast<double>(i) + 0.75) / (degree + 0.5)) * 0x1p32) * 0x1p-32;
      double slope = 0;
      for (int step = 0; step < 8; ++step) {
        double below = 1;
        double value = x;
        for (size_t order = 2; order <= n; ++order) {
          const auto k = static_cast<double>(order);
          below = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * below) / k);
        }
        slope = degree * (x * value - below) / (x * x - 1);
        x -= value / slope;
      }
      points.push_back((1 - x) / 2);
      weights.push_back(1 / ((1 - x * x) * slope * slope));
    }
  }
};

}  // namespace fastboost
