#include "split/rules.hpp"

#include <algorithm>
#include <cmath>

namespace fastboost {

constexpr double kLooseStepLimit = 5;

Criterion make_criterion(const SplitRules& rules, const Encoding& encoding) {
  Criterion criterion;
  criterion.packing = encoding.packing;
  criterion.outputs = encoding.outputs;
  criterion.min_count = static_cast<int64_t>(rules.min_child_samples);
  criterion.lambda = rules.reg_lambda * encoding.scales.hessian;
  criterion.alpha = rules.reg_alpha * encoding.scales.gradient;
  const double least =
      rules.min_child_weight * encoding.scales.hessian * static_cast<double>(encoding.outputs);
  // A child with no hessian has no value unless lambda gives it one.
  criterion.min_hessian =
      static_cast<int64_t>(std::clamp(std::ceil(least), criterion.lambda < 1 ? 1.0 : 0.0, 0x1p61));
  // The unconstrained gain is an upper bound on the constrained one, and a tight one if the limit rarely
  // binds.
  const bool has_tight_limit = rules.max_delta_step > 0 && rules.max_delta_step < kLooseStepLimit;
  criterion.bounded = has_tight_limit || !rules.monotone.empty();
  criterion.entropy = rules.entropy;
  return criterion;
}

Bounds root_bounds(const SplitRules& rules, const Encoding& encoding) {
  if (rules.max_delta_step == 0) return {};
  const double limit = rules.max_delta_step / encoding.real_value(1);
  return {-limit, limit};
}

bool large_enough(const Criterion& criterion, const Sums* sums) {
  int64_t hessian = 0;
  for (size_t output = 0; output < criterion.outputs; ++output) hessian += sums[output].hessian;
  return sums[0].count >= criterion.min_count && hessian >= criterion.min_hessian;
}

// Each row's rounding has a variance of at most 1/4, and the best of many chi-squared gains is about 20
// times their mean. The last term is the rounding of float64 itself.
double rounding_noise(const Criterion& criterion, const Sums* sums, bool constant_hessian) {
  double noise = 0;
  for (size_t output = 0; output < criterion.outputs; ++output) {
    const double curvature = std::max(1.0, static_cast<double>(sums[output].hessian) + criterion.lambda);
    const double value = static_cast<double>(sums[output].gradient) / curvature;
    noise += 8 * static_cast<double>(sums[output].count) * (1 + (constant_hessian ? 0 : value * value)) /
             curvature;
    noise += 4e-15 * value * static_cast<double>(sums[output].gradient);
  }
  return noise;
}

}  // namespace fastboost
