// Finds splits along presorted columns. Within each block, a node's entries are one run, still in order, so
// a search reads no entry of any other node. Threads share out the blocks.
#pragma once

#include <vector>

#include "grow/raw_routing.hpp"
#include "grow/splitter.hpp"
#include "split/sorted_search.hpp"

namespace fastboost {

class SortedSplitter : public Splitter {
 public:
  // With `max_bins`, each node proposes that many quantiles. With zero, every value is tried.
  SortedSplitter(const SortedColumns& data, size_t max_bins, const SplitRules& rules, const Workplace& place);

  [[nodiscard]] bool needs_precise() const override { return true; }
  [[nodiscard]] bool pure(NodeId node) const override;
  [[nodiscard]] std::vector<uint8_t> varying() const override;
  std::vector<Sums> start(const Gradients& gradients, const Encoding& encoding,
                          const uint8_t* allowed) override;
  void evaluate(Sapling& tree, const std::vector<Query>& queries) override;
  void apply(const Sapling& tree, const std::vector<NodeId>& parents) override;
  void close(NodeId /*node*/) override {}
  void find_leaves(const Sapling& grown, const Tree& tree, NodeId* leaves) override;
  void route(const Tree& tree, NodeId* leaves) override { route_raw(data_.table, tree, place_, leaves); }

 private:
  // Rows, with keys unless these are the tree's plain rows.
  struct alignas(64) Entries {
    Buffer<Row> rows;
    Buffer<uint32_t> keys;
    std::vector<Range> runs;  // by node
    bool in_use = false;
  };
  struct alignas(64) Best {
    SortedBest found;
  };

  struct Home {
    uint32_t block = UINT32_MAX;  // if the feature does not vary
    uint32_t index = 0;
  };
  struct Visit {
    size_t query;
    bool moves;  // it is the first about its parent's children
  };

  size_t partition(Entries& entries, Range run, const uint8_t* goes_left, size_t thread);
  void load(size_t block, size_t thread);
  size_t split_rows(const Split& split, NodeId parent, size_t thread);
  void split_runs(const Sapling& tree, Entries& entries, NodeId parent, size_t thread);
  [[nodiscard]] size_t next_allowed(size_t block, size_t feature, const uint8_t* allowed) const;
  void search(const Sapling& tree, size_t block, size_t query, size_t thread);
  void tabulate_keys();
  void search_block(const Sapling& tree, size_t block, const std::vector<Visit>& visits, size_t thread);
  void search_afresh(const Sapling& tree, size_t block, size_t query, size_t thread);
  void conclude(Sapling& tree, size_t query);

  const SortedColumns& data_;
  const Workplace& place_;
  std::vector<Home> homes_;  // by feature
  Buffer<Word> words_;
  const Gradients* gradients_ = nullptr;
  const uint8_t* in_bag_ = nullptr;
  std::vector<uint8_t> moved_;  // by node: whether the blocks have followed its split
  Entries plain_;
  std::vector<Entries> blocks_;
  Buffer<uint8_t> went_left_;  // by row, at its last split
  size_t longest_ = 0;
  Buffer<uint32_t> keys_by_row_;     // rows by blocks, for the whole ones; made only if nodes sample features
  std::vector<Buffer<Row>> spares_;  // by thread
  std::vector<SortedSearch> searches_;
  const Query* queries_ = nullptr;
  std::vector<Best> best_;  // by query and then by thread
};

}  // namespace fastboost
