// The approximate method with global proposals (Chen and Guestrin, 2016, algorithm 2): a histogram splitter
// whose cuts are proposed for each tree from that tree's hessians.
#pragma once

#include <memory>

#include "data/proposals.hpp"
#include "grow/histogram_splitter.hpp"
#include "grow/raw_routing.hpp"

namespace fastboost {

class ProposingSplitter : public Splitter {
 public:
  ProposingSplitter(const ProposalData& source, const SplitRules& rules, const Workplace& place);

  [[nodiscard]] std::vector<uint8_t> varying() const override { return varying_; }
  std::vector<Sums> start(const Gradients& gradients, const Encoding& encoding,
                          const uint8_t* allowed) override;
  void evaluate(Sapling& tree, const std::vector<Query>& queries) override {
    inner_->evaluate(tree, queries);
  }
  void apply(const Sapling& tree, const std::vector<NodeId>& parents) override {
    inner_->apply(tree, parents);
  }
  void close(NodeId node) override { inner_->close(node); }
  void find_leaves(const Sapling& grown, const Tree& tree, NodeId* leaves) override {
    inner_->find_leaves(grown, tree, leaves);
  }
  void route(const Tree& tree, NodeId* leaves) override { route_raw(source_.table, tree, place_, leaves); }

 private:
  bool weigh_rows(const Gradients& gradients);

  const ProposalData& source_;
  const SplitRules& rules_;
  const Workplace& place_;
  std::vector<uint32_t> weights_;
  BinnedColumns columns_;  // while `data_` does not hold them
  std::vector<uint8_t> varying_;
  std::unique_ptr<BinnedData> data_;
  std::unique_ptr<HistogramSplitter> inner_;
};

}  // namespace fastboost
