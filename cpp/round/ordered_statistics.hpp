// Ordered target statistics (Prokhorenkova et al., 2018, equation 5): a row gets the smoothed mean target of
// the rows of its level that come before it in a permutation, and so never its own.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace fastboost {

struct LevelTargets {
  const int32_t* level = nullptr;  // by row
  size_t levels = 0;
  const double* target = nullptr;  // centred, so that the prior is zero, and multiplied by the weight
  const double* weight = nullptr;
  const int32_t* twin = nullptr;  // group id by row, or null; a group's rows are adjacent in a permutation
};

// Adds `share` of each row's statistic to `statistics`. A statistic excludes the targets of the row's entire
// group, whose rows may have different levels.
inline void add_ordered_statistics(const LevelTargets& rows, const Row* order, size_t count,
                                   double prior_weight, double share, float* statistics) {
  std::vector<std::pair<double, double>> sums(rows.levels, {0, prior_weight});
  size_t group_begin = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto& [target_sum, weight_sum] = sums.at(rows.level[order[i]]);
    statistics[order[i]] += static_cast<float>(share * target_sum / weight_sum);
    if (rows.twin != nullptr && i + 1 < count && rows.twin[order[i + 1]] == rows.twin[order[i]]) continue;
    for (; group_begin <= i; ++group_begin) {
      const Row row = order[group_begin];
      sums[rows.level[row]].first += rows.target[row];
      sums[rows.level[row]].second += rows.weight[row];
    }
  }
}

}  // namespace fastboost
