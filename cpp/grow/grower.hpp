// The one tree grower. It finds a structure with rounded gradients, and then gives it values from sums at
// full precision.
//
// Where batches are dear, leaf-wise growth splits promising nodes ahead of their turn, and adopts their
// children only if that turn comes. The tree is the same either way.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "grow/feature_choice.hpp"
#include "grow/splitter.hpp"

namespace fastboost {

// Which nodes split next: the best one, all of the level, or all of the level by one shared split.
enum class Growth : uint8_t { kLeafwise, kDepthwise, kSymmetric };

struct TreeOptions {
  Growth growth = Growth::kLeafwise;
  size_t max_leaves = SIZE_MAX;  // a symmetric tree obeys max_depth alone
  size_t max_depth = SIZE_MAX;
  bool prune = false;       // apply min_split_gain after growing, from the bottom up
  bool precise = false;     // from the start, rather than when rounding turns out too coarse
  bool exhaustive = false;  // split every impure node, if need be on more features or for no gain
  size_t min_split_rows = 0;
  bool routes_all = true;  // if not, the rows outside the bag keep their leaves, which must be zero
  SplitRules rules;
  FeatureRules features;
};

class Grower {
 public:
  Grower(const TreeOptions& options, std::unique_ptr<Splitter> splitter, const Workplace& place);

  // One view for each value of a leaf. Writes each row's leaf.
  Tree grow(std::vector<GradientView> views, uint64_t seed, NodeId* leaves);

  void route(const Tree& tree, NodeId* leaves) { splitter_->route(tree, leaves); }

 private:
  struct Open {
    double priority;
    NodeId number;
    NodeId node;
    bool operator<(const Open& other) const {
      return priority > other.priority || (priority == other.priority && number < other.number);
    }
  };

  void grow_structure(const Gradients& gradients, bool precise, uint64_t seed);
  void expand(size_t splits_left);
  void look_ahead(size_t splits, std::vector<NodeId>& nodes) const;
  void evaluate(NodeId first);
  void adopt(NodeId node);
  [[nodiscard]] bool splittable(NodeId node) const;
  void insist();
  [[nodiscard]] std::vector<RealSums> own_sums() const;
  [[nodiscard]] bool best_only() const;
  [[nodiscard]] bool goes_depth_first() const;
  void take_batch();
  [[nodiscard]] double min_gain() const;
  [[nodiscard]] double noise(NodeId node) const;
  [[nodiscard]] bool met_noise() const;
  [[nodiscard]] Tree structure() const;
  void add_values(std::vector<RealSums> sums, Tree& tree) const;

  const TreeOptions& options_;
  std::unique_ptr<Splitter> splitter_;
  const Workplace& place_;
  FeatureChoice features_;
  Sapling tree_;
  std::optional<Sapling> grown_;  // before it lost the nodes that were not adopted
  bool constant_hessian_ = false;
  bool ran_dry_ = false;  // a node that could have been split had no split worth making
  std::set<Open> open_;
  std::vector<Query> queries_;
  std::vector<NodeId> batch_;
  std::vector<NodeId> expanded_;
  std::vector<NodeId> adopted_;  // the nodes that belong to the tree, by number
};

}  // namespace fastboost
