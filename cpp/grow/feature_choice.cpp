#include "grow/feature_choice.hpp"

namespace fastboost {
namespace {

// Keeps a random share of the features, and at least one.
void draw(std::vector<uint32_t>& features, double share, Random random) {
  if (share >= 1 || features.empty()) return;
  const auto count = std::max<size_t>(1, std::lround(share * static_cast<double>(features.size())));
  for (size_t i = 0; i < count; ++i) std::swap(features[i], features[i + random.below(features.size() - i)]);
  features.resize(count);
}

}  // namespace

FeatureChoice::FeatureChoice(const FeatureRules& rules, const std::vector<uint8_t>& varying)
    : rules_(rules), features_(varying.size()) {
  for (uint32_t feature = 0; feature < features_; ++feature) {
    if (varying[feature] != 0) varying_.push_back(feature);
  }
}

const uint8_t* FeatureChoice::as_mask(const std::vector<uint32_t>& features,
                                      std::vector<uint8_t>& mask) const {
  if (features.size() == varying_.size()) return nullptr;
  mask.assign(features_, 0);
  for (const uint32_t feature : features) mask[feature] = 1;
  return mask.data();
}

const uint8_t* FeatureChoice::start(uint64_t seed) {
  seed_ = seed;
  of_level_.clear();
  of_tree_ = varying_;
  draw(of_tree_, rules_.colsample_bytree, Random(seed, Purpose::kTreeColumns));
  return as_mask(of_tree_, tree_mask_);
}

const std::vector<uint32_t>& FeatureChoice::for_level(size_t depth) {
  if (rules_.colsample_bylevel >= 1) return of_tree_;
  while (of_level_.size() <= depth) {
    const Random random(seed_, Purpose::kLevelColumns, of_level_.size());
    draw(of_level_.emplace_back(of_tree_), rules_.colsample_bylevel, random);
  }
  return of_level_[depth];
}

void FeatureChoice::keep_interacting(const Sapling& tree, NodeId node, std::vector<uint32_t>& features) {
  std::vector<uint32_t> path;
  for (; node != 0; node = tree[node].parent) path.push_back(tree[tree[node].parent].split.feature);
  if (path.empty()) return;
  std::vector<bool> allowed(features_);
  for (const uint32_t feature : path) allowed[feature] = true;
  for (const std::vector<uint32_t>& group : rules_.interaction_groups) {
    const auto in_group = [&](uint32_t feature) {
      return std::binary_search(group.begin(), group.end(), feature);
    };
    if (!std::all_of(path.begin(), path.end(), in_group)) continue;
    for (const uint32_t feature : group) allowed[feature] = true;
  }
  features.erase(std::remove_if(features.begin(), features.end(), [&](uint32_t f) { return !allowed[f]; }),
                 features.end());
}

const uint8_t* FeatureChoice::for_node(const Sapling& tree, NodeId node, size_t attempt) {
  if (rules_.colsample_bylevel >= 1 && rules_.colsample_bynode >= 1 && !rules_.constrained) {
    return of_tree_.size() == varying_.size() ? nullptr : tree_mask_.data();
  }
  of_node_ = for_level(tree[node].depth);
  if (rules_.constrained) keep_interacting(tree, node, of_node_);
  draw(of_node_, std::ldexp(rules_.colsample_bynode, 2 * static_cast<int>(attempt)),
       Random(seed_, Purpose::kNodeColumns, tree[node].path));
  if (masks_in_use_ == masks_.size()) masks_.emplace_back();
  return as_mask(of_node_, masks_[masks_in_use_++]);
}

}  // namespace fastboost
