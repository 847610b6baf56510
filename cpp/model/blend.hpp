// Prediction by a tree in which a missing value goes down both branches of a split, in proportion to their
// cover (Quinlan, 1993, chapter 3).
#pragma once

#include <vector>

#include "model/tree.hpp"

namespace fastboost {

inline bool blends(const Tree& tree) {
  return std::any_of(tree.nodes.begin(), tree.nodes.end(),
                     [](const Node& node) { return (node.flags & kBlends) != 0; });
}

// Calls visit(leaf, its share of the row). value(feature) gives the row's.
template <class Value, class Visit>
void for_blended_leaves(const Tree& tree, Value value, Visit visit) {
  std::vector<std::pair<NodeId, double>> waiting;
  for (std::pair<NodeId, double> at{0, 1};;) {
    const Node& node = tree.nodes[at.first];
    if (node.is_leaf()) {
      visit(at.first, at.second);
      if (waiting.empty()) return;
      at = waiting.back();
      waiting.pop_back();
    } else if ((node.flags & kBlends) != 0 && std::isnan(value(node.feature))) {
      const double left =
          tree.nodes[node.left].cover / (tree.nodes[node.left].cover + tree.nodes[node.left + 1].cover);
      waiting.emplace_back(node.left + 1, at.second * (1 - left));
      at = {node.left, at.second * left};
    } else {
      at.first = node.left + (tree.test(node).goes_left(value(node.feature)) ? 0 : 1);
    }
  }
}

}  // namespace fastboost
