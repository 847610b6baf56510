#include "model/reachability.hpp"

#include <iterator>

namespace fastboost {
namespace {

// The splits of one feature on the path from the root to a node.
class PathConditions {
 public:
  explicit PathConditions(const Tree& tree) : tree_(tree), parents_(tree.nodes.size()) {
    for (NodeId id = 0; id < tree.nodes.size(); ++id) {
      if (!tree.nodes[id].is_leaf()) std::fill_n(&parents_[tree.nodes[id].left], 2, id);
    }
  }

  void collect(NodeId node, int32_t feature) {
    conditions_.clear();
    for (; node != 0; node = parents_[node]) {
      const Node& parent = tree_.nodes[parents_[node]];
      if (parent.feature == feature) conditions_.push_back({tree_.test(parent), node == parent.left});
    }
  }

  // After collect(a node, its parent's feature), it gives the conditions of that node's sibling.
  void switch_to_sibling() { conditions_[0].goes_left = !conditions_[0].goes_left; }

  [[nodiscard]] bool accepts(double value) const {
    return std::all_of(conditions_.begin(), conditions_.end(), [&](const Condition& condition) {
      return condition.test.goes_left(value) == condition.goes_left;
    });
  }

  // Whether any value other than NaN satisfies all the conditions.
  [[nodiscard]] bool accepts_any_number() const {
    double upper_bound = HUGE_VAL;
    for (const auto& [test, goes_left] : conditions_) {
      if (test.count == 0 && goes_left) upper_bound = std::min(upper_bound, test.threshold);
      if (test.count > 0 && goes_left != test.default_left) {
        return std::any_of(test.categories, test.categories + test.count,
                           [&](uint32_t code) { return accepts(code); });
      }
    }
    return accepts(upper_bound);
  }

 private:
  struct Condition {
    Test test;
    bool goes_left;
  };

  const Tree& tree_;
  std::vector<NodeId> parents_;
  std::vector<Condition> conditions_;
};

// Which values of its parent's feature can reach a node.
struct Reachability {
  bool by_number = true;
  bool by_missing = true;

  [[nodiscard]] bool any() const { return by_number || by_missing; }
};

// ID3 and C4.5 split only on values that are present, and their multiway chains are too long to walk per
// node.
bool is_always_reachable(const Node& split) { return split.flags != 0; }

std::vector<Reachability> find_reachability(const Tree& tree, PathConditions& path) {
  std::vector<Reachability> reachability(tree.nodes.size());
  for (const Node& node : tree.nodes) {
    if (node.is_leaf() || is_always_reachable(node)) continue;
    path.collect(node.left, node.feature);
    reachability[node.left] = {path.accepts_any_number(), path.accepts(NAN)};
    path.switch_to_sibling();
    reachability[node.left + 1] = {path.accepts_any_number(), path.accepts(NAN)};
  }
  return reachability;
}

}  // namespace

Tree remove_unreachable_branches(const Tree& tree) {
  PathConditions path(tree);
  const std::vector<Reachability> reachability = find_reachability(tree, path);
  const auto skip_one_sided_splits = [&](NodeId id) {
    while (!tree.nodes[id].is_leaf()) {
      const NodeId left = tree.nodes[id].left;
      if (reachability[left].any() && reachability[left + 1].any()) break;
      id = reachability[left].any() ? left : left + 1;
    }
    return id;
  };
  Tree result{tree.width, {}, {}, {}};
  result.nodes.reserve(tree.nodes.size());
  std::vector<NodeId> source_ids{skip_one_sided_splits(0)};
  for (size_t index = 0; index < source_ids.size(); ++index) {
    const NodeId id = source_ids[index];
    Node& node = result.nodes.emplace_back(tree.nodes[id]);
    std::copy_n(&tree.values[id * tree.width], tree.width, std::back_inserter(result.values));
    if (node.is_leaf()) continue;
    NodeId left = node.left;
    NodeId right = node.left + 1;
    if (node.categories > 0) {
      const Test test = tree.test(node);
      path.collect(is_always_reachable(node) ? 0 : id, node.feature);
      node.first_category = result.categories.size();
      std::copy_if(test.categories, test.categories + test.count, std::back_inserter(result.categories),
                   [&](uint32_t code) { return path.accepts(code); });
      node.categories = result.categories.size() - node.first_category;
    } else if (!reachability[left].by_number || !reachability[right].by_number) {
      if (node.default_left != 0) std::swap(left, right);
      node.threshold = HUGE_VAL;
      node.default_left = 0;
    }
    node.left = source_ids.size();
    source_ids.push_back(skip_one_sided_splits(left));
    source_ids.push_back(skip_one_sided_splits(right));
  }
  return result;
}

}  // namespace fastboost
