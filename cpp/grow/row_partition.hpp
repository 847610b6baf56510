// Which rows of the bag each node holds. Within a shard they are one ascending run.
//
// A shard is one thread's part of a table that is whole, and otherwise a page. Rows are numbered within their
// page.
#pragma once

#include <vector>

#include "data/binned_data.hpp"
#include "grow/column_cache.hpp"
#include "grow/gradients.hpp"
#include "grow/sapling.hpp"

namespace fastboost {

struct RowSpan {
  const Row* rows = nullptr;
  size_t count = 0;
  size_t first_of_page = 0;  // among all our rows
};

class RowPartition {
 public:
  RowPartition(const BinnedData& data, const Workplace& place);

  void start(const uint8_t* in_bag);

  // Takes note of a batch of splits. They are made only when somebody needs the rows.
  void prepare(const Sapling& tree, const std::vector<NodeId>& parents);
  void catch_up() {
    if (!pending_.empty()) for_shards([](size_t, const Page&, size_t) {}, false);
  }

  // Runs use(shard, its page, thread) for each shard, in the same task that brings the shard up to date.
  template <class Use>
  void for_shards(const Use& use, bool parallel) {
    const auto task = [&](size_t shard, const Page& page, size_t thread) {
      columns_.load(page, shards_[shard].first_of_page);
      catch_up(shards_[shard], page, thread);
      use(shard, page, thread);
    };
    if (const Page* whole = data_.whole()) {
      place_.team.for_each(
          shards_.size(), [&](size_t shard, size_t thread) { task(shard, *whole, thread); },
          parallel || pending_rows_ >= kParallelRows);
    } else {
      data_.for_pages(place_.team, task);
    }
    columns_.end_pass();
    forget();
  }

  void find_leaves(const Sapling& tree, NodeId* leaves);

  // Whether one shard has far more than its share of a node, as with sorted data. Only for speed.
  [[nodiscard]] bool lopsided(NodeId node) const {
    size_t total = 0;
    size_t most = 0;
    for (const Shard& shard : shards_) {
      const size_t size = node < shard.runs.size() ? shard.runs[node].size() : 0;
      total += size;
      most = std::max(most, size);
    }
    return 3 * most * shards_.size() > 4 * total;
  }

  [[nodiscard]] RowSpan rows(size_t shard, NodeId node) const {
    const Range run = shards_[shard].runs[node];
    return {&shards_[shard].rows[run.begin], run.size(), shards_[shard].first_of_page};
  }

 private:
  struct alignas(64) Shard {
    Buffer<Row> rows;
    size_t first_of_page = 0;
    Row first_row = 0;
    std::vector<Range> runs;  // by node
  };
  struct alignas(64) Scratch {
    Buffer<Row> spare;
    Buffer<uint32_t> bits;
  };

  struct Pending {
    NodeId parent;
    NodeId left;
    uint32_t feature;
    uint32_t first_side;
  };

  static constexpr int64_t kParallelRows = 2048;

  void catch_up(Shard& shard, const Page& page, size_t thread);
  void forget();
  size_t partition(const Shard& shard, const Page& page, const Pending& split, const Scratch& scratch);

  const BinnedData& data_;
  const Workplace& place_;
  ColumnCache columns_;
  std::vector<Shard> shards_;
  std::vector<Scratch> scratches_;  // by thread
  Buffer<uint8_t> marks_;           // by row, and zero between splits
  std::vector<Pending> pending_;
  std::vector<uint8_t> sides_;  // for each pending split and each bin: 0xFF if it goes left
  int64_t pending_rows_ = 0;
};

}  // namespace fastboost
