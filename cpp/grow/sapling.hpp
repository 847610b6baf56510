// A tree while it grows, in the units of its sums. Children are numbered in pairs, after their parent.
#pragma once

#include <vector>

#include "model/tree.hpp"
#include "split/rules.hpp"

namespace fastboost {

inline Test test_of(const Split& split) {
  return {split.threshold, split.default_left, split.categories.data(), split.categories.size()};
}

class Sapling {
 public:
  struct Growing {
    NodeId parent = 0;
    NodeId left = 0;    // zero in a leaf
    NodeId number = 0;  // in the finished tree; for a node that is left out, that of the leaf above it
    uint64_t path = 0;  // a hash of the turns that lead to it
    size_t depth = 0;
    bool asked = false;      // for a split
    bool inherits = false;   // too small for a value of its own, which only a symmetric tree allows
    bool continues = false;  // its right child is the next link of a multiway split
    double score = 0;
    Split split;  // the best found, whether or not it has been made
  };

  void start(const SplitRules& rules, const Encoding& encoding, const std::vector<Sums>& total);

  // Makes the split that a node holds, and returns its left child.
  NodeId split(NodeId id);

  // Undoes, from the bottom up, the splits that gain no more than `least`, and renumbers what is left.
  void prune(double least);

  // Keeps only these nodes, in this order.
  void keep(const std::vector<NodeId>& kept);

  [[nodiscard]] size_t size() const { return nodes_.size(); }
  [[nodiscard]] size_t leaves() const { return (size() + 1) / 2; }
  [[nodiscard]] const Encoding& encoding() const { return encoding_; }
  [[nodiscard]] const Criterion& criterion() const { return criterion_; }

  const Growing& operator[](NodeId id) const { return nodes_[id]; }
  Growing& operator[](NodeId id) { return nodes_[id]; }

  // One for each output.
  [[nodiscard]] const Sums* total(NodeId id) const { return &totals_[id * encoding_.outputs]; }
  [[nodiscard]] const Bounds* bounds(NodeId id) const { return &bounds_[id * encoding_.outputs]; }
  Sums* left_sums(NodeId id) { return &lefts_[id * encoding_.outputs]; }

  [[nodiscard]] int64_t count(NodeId id) const { return total(id)->count; }
  [[nodiscard]] bool is_link(NodeId id) const {
    return id % 2 == 0 && id > 0 && nodes_[nodes_[id].parent].continues;
  }
  [[nodiscard]] static NodeId sibling(NodeId id) { return id % 2 == 1 ? id + 1 : id - 1; }

  // Without its candidates.
  [[nodiscard]] ScanNode scan_node(NodeId id) const {
    return {nullptr, false, total(id), bounds(id), nodes_[id].score};
  }

 private:
  void resize(size_t nodes);
  void score(NodeId id);
  void separate(NodeId parent, int direction);

  const SplitRules* rules_ = nullptr;
  Encoding encoding_;
  Criterion criterion_;
  std::vector<Growing> nodes_;
  std::vector<Sums> totals_;
  std::vector<Sums> lefts_;
  std::vector<Bounds> bounds_;
};

}  // namespace fastboost
