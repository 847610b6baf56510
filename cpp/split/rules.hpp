// What a split must satisfy and what it is worth, in real units, and the same in the units of a tree's sums.
#pragma once

#include <vector>

#include "split/encoding.hpp"

namespace fastboost {

struct SplitRules {
  double reg_lambda = 0;
  double reg_alpha = 0;
  double max_delta_step = 0;  // zero is no limit
  double min_split_gain = 0;
  double min_child_weight = 0;  // for the mean over the outputs
  size_t min_child_samples = 1;
  size_t max_one_hot = 0;         // features with more categories are partitioned
  size_t min_category_count = 1;  // rarer categories of a node stay together
  double category_smoothing = 0;  // in rows
  std::vector<int> monotone;      // by feature, or empty
  bool entropy = false;           // needs a precise encoding with one scale for both sums

  [[nodiscard]] int direction(size_t feature) const { return monotone.empty() ? 0 : monotone[feature]; }
};

Criterion make_criterion(const SplitRules& rules, const Encoding& encoding);

// The limits that max_delta_step puts on every value.
Bounds root_bounds(const SplitRules& rules, const Encoding& encoding);

// Whether a node with these sums, one for each output, is large enough to be a child.
bool large_enough(const Criterion& criterion, const Sums* sums);

// A gain below this could come from rounding alone.
double rounding_noise(const Criterion& criterion, const Sums* sums, bool constant_hessian);

// A test that sends each row to a side, in the terms of the model.
struct Split {
  double gain = 0;  // in the units of the sums
  int32_t feature = -1;
  double threshold = 0;
  bool default_left = false;
  std::vector<uint32_t> categories;  // those that go against the default, ascending
};

}  // namespace fastboost
