#include "model/revalue.hpp"

#include "base/errors.hpp"
#include "kernels/kernels.hpp"

namespace fastboost {
namespace {

void revalue_output(Tree& tree, size_t output, const std::vector<int>& monotone, int64_t min_rows) {
  const auto value = [&](size_t id) -> double& { return tree.values[id * tree.width + output]; };
  for (size_t id = tree.nodes.size(); id-- > 0;) {
    const Node& node = tree.nodes[id];
    if (node.is_leaf()) continue;
    const double left = value(node.left);
    const double right = value(node.left + 1);
    const double share = node.cover > 0 ? tree.nodes[node.left + 1].cover / node.cover : 0.5;
    value(id) = std::isnan(left) ? right : std::isnan(right) ? left : left + share * (right - left);
  }
  if (std::isnan(value(0))) value(0) = 0;
  std::vector<Bounds> bounds(tree.nodes.size());
  for (size_t id = 0; id < tree.nodes.size(); ++id) {
    const Node& node = tree.nodes[id];
    if (node.is_leaf()) continue;
    for (const NodeId child : {node.left, node.left + 1}) {
      const bool inherits = std::isnan(value(child)) || tree.nodes[child].count < min_rows;
      value(child) = inherits ? value(id) : std::clamp(value(child), bounds[id].lower, bounds[id].upper);
      bounds[child] = bounds[id];
    }
    const int direction = monotone.empty() ? 0 : monotone.at(node.feature);
    if (direction == 0) continue;
    const NodeId low = direction > 0 ? node.left : node.left + 1;
    const NodeId high = direction > 0 ? node.left + 1 : node.left;
    const double wall = value(low) <= value(high) ? value(low) / 2 + value(high) / 2 : value(id);
    value(low) = std::min(value(low), bounds[low].upper = wall);
    value(high) = std::max(value(high), bounds[high].lower = wall);
  }
}

}  // namespace

Tree revalued(const Tree& tree, std::vector<double> values, const std::vector<int>& monotone,
              int64_t min_rows) {
  require(values.size() == tree.values.size(), "values must be nodes by outputs");
  Tree result{tree.width, tree.nodes, std::move(values), tree.categories};
  for (size_t output = 0; output < tree.width; ++output) revalue_output(result, output, monotone, min_rows);
  return result;
}

}  // namespace fastboost
