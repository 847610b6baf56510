// The line search of the absolute and pinball losses: a weighted quantile of each leaf's residuals.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "base/team.hpp"

namespace fastboost {

struct Residuals {
  size_t rows = 0;
  const double* values = nullptr;
  const double* weights = nullptr;  // null: all 1
  const uint8_t* in_bag = nullptr;  // null: all rows
  const NodeId* leaves = nullptr;
  const double* scores = nullptr;  // if any, still to be subtracted from the values

  double operator[](size_t row) const { return scores != nullptr ? values[row] - scores[row] : values[row]; }
};

// It keeps its memory from call to call.
class LeafQuantiles {
 public:
  // By node; NaN where there is no weight. Where a whole interval minimises the loss, its middle.
  // With `reach`, the result then moves by the mean of the residuals from it, each clipped to that reach,
  // which is the step for the Huber loss (Friedman, 2001, section 4.4).
  std::vector<double> find(const Residuals& residuals, size_t nodes, double level, double reach, Team& team);

 private:
  template <class Item>
  std::vector<double> find_as(const Residuals& residuals, size_t nodes, double level, double reach,
                              Team& team);

  Buffer<double> grouped_;
};

}  // namespace fastboost
