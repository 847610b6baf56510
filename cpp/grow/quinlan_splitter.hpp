// The splits of ID3 and C4.5 (Quinlan, 1986, 1993 and 1996), for one output per class.
//
// A row whose value is missing goes down every branch with a share of its weight, so a node holds weighted
// copies of rows, and sorts them itself. Thresholds come from the one scan, under the entropy criterion. A
// branch for each category is a chain of splits, each of which takes one category from the rest.
#pragma once

#include <vector>

#include "grow/raw_routing.hpp"
#include "grow/splitter.hpp"
#include "split/sorted_search.hpp"

namespace fastboost {

struct QuinlanData {
  Table table;
  std::vector<size_t> levels;
  bool gain_ratio = false;  // C4.5's choice of feature, with its charge for choosing a threshold
};

class QuinlanSplitter : public Splitter {
 public:
  QuinlanSplitter(const QuinlanData& data, const SplitRules& rules, const Workplace& place);

  [[nodiscard]] bool needs_precise() const override { return true; }
  [[nodiscard]] bool divides_rows() const override { return true; }
  [[nodiscard]] std::vector<uint8_t> varying() const override {
    return std::vector<uint8_t>(data_.levels.size(), 1);
  }
  std::vector<Sums> start(const Gradients& gradients, const Encoding& encoding,
                          const uint8_t* allowed) override;
  void evaluate(Sapling& tree, const std::vector<Query>& queries) override;
  void apply(const Sapling& tree, const std::vector<NodeId>& parents) override;
  void close(NodeId node) override { nodes_[node] = {}; }
  void find_leaves(const Sapling& /*grown*/, const Tree& tree, NodeId* leaves) override {
    route(tree, leaves);
  }
  void route(const Tree& tree, NodeId* leaves) override { route_raw(data_.table, tree, place_, leaves); }

 private:
  struct Copy {
    Row row;
    uint32_t label;
    int64_t weight;  // in units
  };
  struct Holding {
    std::vector<Copy> copies;
    std::vector<uint32_t> branches;  // of the chain that this node continues, the next last
    bool complete = false;           // the chain has a branch for every category
  };
  struct Offer {
    double gain = 0;
    double split_information = 0;
    double threshold = 0;
    std::vector<uint32_t> branches;
  };

  static std::vector<Sums> sums_of(const std::vector<Copy>& copies, size_t classes);
  [[nodiscard]] double value(size_t feature, const Copy& copy) const;
  [[nodiscard]] Offer offer_threshold(const Sapling& tree, NodeId node, size_t feature, size_t thread);
  [[nodiscard]] Offer offer_branches(const Sapling& tree, NodeId node, size_t feature) const;
  void choose(Sapling& tree, const Query& query);
  void divide(Sapling& tree, NodeId node, Split split);

  const QuinlanData& data_;
  const Workplace& place_;
  std::vector<SortedSearch> searches_;
  std::vector<Holding> nodes_;
  std::vector<std::array<Holding, 2>> children_;  // by node, from its evaluation until its split
};

}  // namespace fastboost
