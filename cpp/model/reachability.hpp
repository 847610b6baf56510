// Removes the branches that no value can reach, which a symmetric tree has when it splits a feature twice.
#pragma once

#include "model/tree.hpp"

namespace fastboost {

// An equivalent tree with renumbered nodes. Each split lists only the categories that can reach it, and a
// threshold that separates only missing values from the others becomes infinite.
Tree remove_unreachable_branches(const Tree& tree);

}  // namespace fastboost
