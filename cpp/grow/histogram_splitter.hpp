// Finds splits from histograms. Of two siblings, only the smaller is built from its rows; the other is what
// it leaves of their parent (Ke et al., 2017).
#pragma once

#include <vector>

#include "grow/histogram_builder.hpp"
#include "grow/histogram_pool.hpp"
#include "grow/routing.hpp"
#include "grow/splitter.hpp"
#include "split/search.hpp"

namespace fastboost {

class HistogramSplitter : public Splitter {
 public:
  // Without `subtract`, every node is built from its rows, for the benchmark to compare with.
  HistogramSplitter(const BinnedData& data, const SplitRules& rules, const Workplace& place,
                    bool subtract = true);

  [[nodiscard]] std::vector<uint8_t> varying() const override { return varying_features(data_.features); }
  [[nodiscard]] bool pays_per_batch() const override {
    return data_.whole() == nullptr || place_.reducer.workers() > 1;
  }
  std::vector<Sums> start(const Gradients& gradients, const Encoding& encoding,
                          const uint8_t* allowed) override;
  void evaluate(Sapling& tree, const std::vector<Query>& queries) override;
  void apply(const Sapling& tree, const std::vector<NodeId>& parents) override;
  void close(NodeId node) override { pool_.release(node); }
  void find_leaves(const Sapling& grown, const Tree& tree, NodeId* leaves) override;
  void route(const Tree& tree, NodeId* leaves) override { fastboost::route(data_, tree, place_, leaves); }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Family {
    NodeId built = 0;
    NodeId derived = kNone;
  };
  struct alignas(64) Best {
    Winner winner;
  };

  void plan(const Sapling& tree, const std::vector<Query>& queries);
  void run(const Sapling& tree, Range families, bool from_shards);
  void derive(const Sapling& tree, const Family& family, Range positions) const;
  void search_alone(const Sapling& tree, NodeId node, size_t group, size_t thread);
  void search_shared(Sapling& tree, const Query& query);
  void conclude(Sapling& tree, NodeId node);
  void release_unless_needed(const Sapling& tree, NodeId node);
  [[nodiscard]] ScanNode scan_node(const Sapling& tree, NodeId node) const;
  [[nodiscard]] Winner winner(size_t query) const;
  [[nodiscard]] bool worth_keeping(int64_t count) const;

  const BinnedData& data_;
  const Workplace& place_;
  bool subtract_;
  Candidates candidates_;
  RowPartition partition_;
  HistogramBuilder builder_;
  HistogramPool pool_;
  Buffer<Word> words_;
  std::vector<Search> searches_;  // by thread

  // The batch in hand.
  std::vector<NodeId> parents_;
  const Query* queries_ = nullptr;
  bool shared_ = false;
  std::vector<uint32_t> query_of_;  // by node
  std::vector<Family> families_;
  std::vector<NodeId> filled_;
  std::vector<Best> best_;  // by query and then by thread
};

}  // namespace fastboost
