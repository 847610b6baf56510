// Prediction by the weighted median of trees of one output (Drucker, 1997): the least of their values that
// brings the weight up to half.
#pragma once

#include "model/predictor.hpp"

namespace fastboost {

class Median {
 public:
  explicit Median(const Ensemble& ensemble);

  [[nodiscard]] const Predictor& predictor() const { return predictor_; }

  // Of the first `trees`, for each row.
  void find(const Input& input, size_t trees, double* medians, Team& team) const;

 private:
  Predictor predictor_;
  std::vector<double> weights_;
  std::vector<size_t> roots_;
  std::vector<double> values_;   // ascending
  std::vector<uint32_t> ranks_;  // by node: the place of its value
};

}  // namespace fastboost
