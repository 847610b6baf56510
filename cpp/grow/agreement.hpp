// Workers that have each searched their own features settle on the best splits, in one exchange.
#pragma once

#include <vector>

#include "grow/splitter.hpp"

namespace fastboost {

// `winners` are ours, by query, and the tree holds their splits. It is left with the best of all workers'.
void agree_on_splits(Sapling& tree, const std::vector<Query>& queries, std::vector<Winner> winners,
                     const Reducer& reducer);

}  // namespace fastboost
