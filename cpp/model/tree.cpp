#include "model/tree.hpp"

#include <functional>

#include "base/errors.hpp"

namespace fastboost {
namespace {

void check_categories(const Tree& tree, const Node& node) {
  require(size_t{node.first_category} + node.categories <= tree.categories.size(),
          "a split lists categories that its tree lacks");
  const auto begin = tree.categories.begin() + node.first_category;
  const auto end = begin + node.categories;
  require(std::adjacent_find(begin, end, std::greater_equal<>()) == end && *(end - 1) <= kMaxCategory,
          "a split's categories are out of order or out of range");
}

void check(const Tree& tree, size_t features) {
  require(!tree.nodes.empty() && tree.values.size() == tree.nodes.size() * tree.width,
          "a tree's values do not match its nodes");
  for (const double value : tree.values)
    require(std::isfinite(value), "a tree has a value that is not finite");
  std::vector<bool> reached(tree.nodes.size());
  reached[0] = true;
  size_t listed = 0;
  for (size_t id = 0; id < tree.nodes.size(); ++id) {
    const Node& node = tree.nodes[id];
    require(reached[id], "a tree has a node without a parent");
    if (node.is_leaf()) continue;
    require(static_cast<size_t>(node.feature) < features, "a tree splits on a feature that the model lacks");
    require(!std::isnan(node.threshold), "a tree has a threshold of NaN");
    require(node.left > id && size_t{node.left} + 1 < tree.nodes.size() && !reached[node.left] &&
                !reached[node.left + 1],
            "a tree has a cycle or a child out of range");
    reached[node.left] = reached[node.left + 1] = true;
    const double left = tree.nodes[node.left].cover;
    const double right = tree.nodes[node.left + 1].cover;
    require((node.flags & kBlends) == 0 ||
                (left >= 0 && right >= 0 && left + right > 0 && std::isfinite(left + right)),
            "a split blends children that have no cover");
    listed += node.categories;
    require(listed <= tree.categories.size(), "a tree's splits share their categories");
    if (node.categories > 0) check_categories(tree, node);
  }
}

}  // namespace

Ensemble::Ensemble(size_t features, size_t outputs) : features_(features), width_(outputs) {
  require(features <= INT32_MAX && outputs > 0 && outputs <= INT32_MAX, "a model's shape is out of range");
}

void Ensemble::add(Tree tree, size_t output, double weight) {
  require(output < width_ && tree.width > 0 && tree.width <= width_ - output,
          "a tree adds to an output that the model lacks");
  require(std::isfinite(weight), "a tree has a weight that is not finite");
  check(tree, features_);
  trees_.push_back(std::move(tree));
  outputs_.push_back(output);
  weights_.push_back(weight);
}

void Ensemble::set_weight(size_t tree, double weight) { weights_.at(tree) = weight; }

void Ensemble::truncate(size_t trees) {
  trees = std::min(trees, trees_.size());
  trees_.resize(trees);
  outputs_.resize(trees);
  weights_.resize(trees);
}

}  // namespace fastboost
