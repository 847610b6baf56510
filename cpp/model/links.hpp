// From raw scores to probabilities, with the same bits on any CPU.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/kernels.hpp"

namespace fastboost {

// Two shares for each log of odds, times `factor`. Neither is ever zero.
inline void logistic(const double* scores, size_t rows, double factor, double* shares) {
  constexpr size_t kTogether = 256;
  std::array<double, kTogether> odds;  // of the less likely class
  for (size_t begin = 0; begin < rows; begin += kTogether) {
    const size_t count = std::min(kTogether, rows - begin);
    for (size_t i = 0; i < count; ++i) odds[i] = -std::min(std::abs(factor * scores[begin + i]), 700.0);
    kernels().exponentiate(odds.data(), count);
    for (size_t i = 0; i < count; ++i) {
      const double total = 1 + odds[i];
      const bool second = scores[begin + i] > 0;
      shares[2 * (begin + i)] = (second ? odds[i] : 1) / total;
      shares[2 * (begin + i) + 1] = (second ? 1 : odds[i]) / total;
    }
  }
}

inline void softmax(const double* scores, size_t rows, size_t classes, double* shares) {
  const size_t together = ceil_div(1024, classes);
  for (size_t begin = 0; begin < rows * classes; begin += together * classes) {
    const size_t end = std::min(begin + together * classes, rows * classes);
    for (size_t at = begin; at < end; at += classes) {
      double top = scores[at];
      for (size_t k = 1; k < classes; ++k) top = std::max(top, scores[at + k]);
      for (size_t k = 0; k < classes; ++k) shares[at + k] = scores[at + k] - top;
    }
    kernels().exponentiate(shares + begin, end - begin);
    for (size_t at = begin; at < end; at += classes) {
      double total = 0;
      for (size_t k = 0; k < classes; ++k) total += shares[at + k];
      for (size_t k = 0; k < classes; ++k) shares[at + k] /= total;
    }
  }
}

}  // namespace fastboost
