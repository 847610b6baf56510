// Gives a tree the leaf values of a line search.
#pragma once

#include <vector>

#include "model/tree.hpp"

namespace fastboost {

// `values` are by node and then by output, and only the leaves' are read. A leaf whose value is NaN, or that
// has under `min_rows`, takes its parent's, which is the mean of its leaves' by cover. Values are then held
// within the walls that `monotone`, by feature or empty, puts between the sides of each split.
Tree revalued(const Tree& tree, std::vector<double> values, const std::vector<int>& monotone,
              int64_t min_rows);

}  // namespace fastboost
