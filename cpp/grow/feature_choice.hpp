// Which features a node may split on: column sampling by tree, level and node, each drawn from the one
// before, and the interaction constraints.
#pragma once

#include <deque>
#include <vector>

#include "base/random.hpp"
#include "grow/sapling.hpp"

namespace fastboost {

struct FeatureRules {
  double colsample_bytree = 1;
  double colsample_bylevel = 1;
  double colsample_bynode = 1;
  // If `constrained`, the features on a path must all lie in one of these ascending groups, or be one
  // feature.
  std::vector<std::vector<uint32_t>> interaction_groups;
  bool constrained = false;
};

class FeatureChoice {
 public:
  FeatureChoice(const FeatureRules& rules, const std::vector<uint8_t>& varying);

  // The tree's features, as a mask that lasts for the tree. Null means all.
  const uint8_t* start(uint64_t seed);

  // Masks from for_node last until the next call of this. Each further attempt draws four times as many.
  void start_batch() { masks_in_use_ = 0; }
  const uint8_t* for_node(const Sapling& tree, NodeId node, size_t attempt = 0);

 private:
  const std::vector<uint32_t>& for_level(size_t depth);
  void keep_interacting(const Sapling& tree, NodeId node, std::vector<uint32_t>& features);
  const uint8_t* as_mask(const std::vector<uint32_t>& features, std::vector<uint8_t>& mask) const;

  const FeatureRules& rules_;
  size_t features_;
  std::vector<uint32_t> varying_;
  uint64_t seed_ = 0;
  std::vector<uint32_t> of_tree_;
  std::vector<uint8_t> tree_mask_;
  std::vector<std::vector<uint32_t>> of_level_;
  std::vector<uint32_t> of_node_;
  std::deque<std::vector<uint8_t>> masks_;
  size_t masks_in_use_ = 0;
};

}  // namespace fastboost
