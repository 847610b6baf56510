// Walks trees from root to leaf, several at once to hide the latency of each step. This serves small
// batches, and trees too large to replay.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "model/tree.hpp"

namespace fastboost {

class Walker {
 public:
  // slots[feature] is that feature's place in a row.
  Walker(const Ensemble& ensemble, Range trees, const std::vector<uint32_t>& slots);

  // The nodes of all trees are numbered on from one to the next.
  [[nodiscard]] NodeId root(size_t tree) const { return roots_[tree]; }

  // The leaves that one row reaches in each tree. A row is what `write_keys` gives for each slot, padded.
  void walk_trees(const Word* row, NodeId* leaves) const;
  // The leaves that `count` rows, `stride` apart, reach in one tree.
  void walk_rows(const Word* rows, size_t stride, size_t count, size_t tree, NodeId* leaves) const;

  // A leaf's weighted values.
  [[nodiscard]] const double* values(size_t tree, NodeId leaf) const {
    return &values_[trees_[tree].first_value + size_t{leaf - roots_[tree]} * trees_[tree].width];
  }
  // Adds a leaf of each tree in turn, where all have one output.
  [[nodiscard]] double add_values(const NodeId* leaves, double sum) const {
    for (size_t t = 0; t < roots_.size(); ++t) sum += values_[leaves[t]];
    return sum;
  }

 private:
  static constexpr uint32_t kCategorical = 1U << 31;
  static constexpr uint32_t kCodesPerListed = 512;

  // A leaf leads to itself. In a categorical step, `threshold` is where its codes lie in `sides_`.
  struct Step {
    Word threshold;
    uint32_t key;  // its place in a row, with kCategorical
    uint32_t left;
  };
  struct Start {
    size_t width;
    size_t first_value;
  };

  template <class RowOf, class RootOf>
  void walk(size_t count, RowOf row_of, RootOf root_of, NodeId* leaves) const;
  template <bool Categorical>
  void walk_groups(const Word* row, NodeId* leaves) const;
  template <bool Categorical>
  [[nodiscard]] uint32_t advance(uint32_t at, const Word* row) const;
  Step categorical_step(const Tree& tree, const Node& node);

  Buffer<Step> steps_;
  std::vector<NodeId> roots_;
  std::vector<Start> trees_;
  Buffer<double> values_;
  // For each categorical step: a number of codes, then a bit for each, and one for all other values. Where
  // few of very many codes are listed: their number with kCategorical, default_left, and the list.
  std::vector<uint32_t> sides_;
};

}  // namespace fastboost
