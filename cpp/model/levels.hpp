// A symmetric tree as one split for each level. A row's turns, right being 1 and the root's the highest bit,
// then spell its pattern, which fits a byte.
#pragma once

#include <vector>

#include "model/tree.hpp"

namespace fastboost {

constexpr size_t kMaxLevels = 8;

inline bool same_test(const Tree& tree, const Node& a, const Node& b) {
  const uint32_t* listed = tree.categories.data();
  return a.feature == b.feature && a.threshold == b.threshold && a.default_left == b.default_left &&
         std::equal(listed + a.first_category, listed + a.first_category + a.categories,
                    listed + b.first_category, listed + b.first_category + b.categories);
}

inline std::vector<uint32_t> node_depths(const Tree& tree) {
  std::vector<uint32_t> depths(tree.nodes.size());
  for (size_t id = 0; id < depths.size(); ++id) {
    const Node& node = tree.nodes[id];
    if (!node.is_leaf()) depths[node.left] = depths[node.left + 1] = depths[id] + 1;
  }
  return depths;
}

// Empty if the splits of some level differ, or the tree is too deep or too thin for a table by pattern.
inline std::vector<const Node*> level_splits(const Tree& tree) {
  std::vector<const Node*> levels;
  if (tree.leaves() > size_t{1} << kMaxLevels) return {};
  const std::vector<uint32_t> depths = node_depths(tree);
  for (size_t id = 0; id < depths.size(); ++id) {
    const Node& node = tree.nodes[id];
    if (node.is_leaf()) continue;
    if (depths[id] == levels.size()) levels.push_back(&node);
    if (levels.size() > kMaxLevels || !same_test(tree, node, *levels[depths[id]])) return {};
  }
  if (size_t{1} << levels.size() > 8 * tree.leaves()) return {};
  return levels;
}

inline NodeId leaf_of_pattern(const Tree& tree, size_t levels, size_t pattern) {
  NodeId at = 0;
  while (!tree.nodes[at].is_leaf()) at = tree.nodes[at].left + (pattern >> --levels & 1);
  return at;
}

}  // namespace fastboost
