// A linear booster's step: one sweep of coordinate descent on the loss's quadratic model, with the penalty
// lambda / 2 * w^2 + alpha * |w| on each weight (Friedman, Hastie and Tibshirani, 2010).
//
// Each weight moves together with the intercept, which is as good as centring its column, dense or sparse.
// Sums are taken over fixed runs of rows, so they do not depend on the threads.
#pragma once

#include <vector>

#include "base/matrix.hpp"
#include "base/team.hpp"

namespace fastboost {

struct Penalty {
  double lambda = 0;
  double alpha = 0;
};

// Dense columns are contiguous, and no value is missing. `gradient` is
// overwritten. Adds to `weights`, writes the change in each row's score, and returns that in the intercept.
double descend(const Table& table, double* gradient, const double* hessian, Penalty penalty, double* weights,
               double* change, Team& team);

}  // namespace fastboost
