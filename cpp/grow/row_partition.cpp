#include "grow/row_partition.hpp"

#include <numeric>

#include "base/profile.hpp"
#include "grow/routing.hpp"

namespace fastboost {
namespace {

constexpr size_t kFarShorter = 48;
constexpr size_t kCloseSpacing = 20;  // from one row of a node to the next, on average
constexpr size_t kMinClose = 512;

}  // namespace

RowPartition::RowPartition(const BinnedData& data, const Workplace& place)
    : data_(data),
      place_(place),
      columns_(data),
      shards_(data.whole() != nullptr ? place.shards.count() : data.pages()),
      scratches_(place.team.size()),
      marks_(data.rows()) {
  size_t most = 0;
  for (size_t index = 0; index < shards_.size(); ++index) {
    const Range rows = data.whole() != nullptr ? place.shards[index] : data.rows_of(index);
    const size_t first_of_page = data.whole() != nullptr ? 0 : rows.begin;
    shards_[index] = {
        Buffer<Row>(rows.size()), first_of_page, static_cast<Row>(rows.begin - first_of_page), {}};
    most = std::max(most, rows.size());
  }
  for (Scratch& scratch : scratches_) scratch = {Buffer<Row>(most), Buffer<uint32_t>(most / 32)};
}

void RowPartition::start(const uint8_t* in_bag) {
  forget();
  columns_.choose();
  place_.team.for_each(shards_.size(), [&](size_t index, size_t thread) {
    const PhaseTimer timer(Phase::kPartition);
    Shard& shard = shards_[index];
    const size_t count = shard.rows.size();
    std::iota(shard.rows.data(), shard.rows.data() + count, shard.first_row);
    constexpr std::array<uint8_t, 2> kInBagFirst{0, 0xFF};
    const size_t kept = in_bag == nullptr
                            ? count
                            : kernels().partition(shard.rows.data(), count, in_bag + shard.first_of_page,
                                                  false, kInBagFirst.data(), scratches_[thread].spare.data());
    shard.runs.assign(1, {0, kept});
  });
}

void RowPartition::prepare(const Sapling& tree, const std::vector<NodeId>& parents) {
  for (const NodeId parent : parents) {
    const Split& split = tree[parent].split;
    pending_.push_back({parent, tree[parent].left, static_cast<uint32_t>(split.feature),
                        static_cast<uint32_t>(sides_.size())});
    append_sides(data_.features[split.feature], test_of(split), sides_);
    pending_rows_ += tree.count(parent);
    columns_.note_split(split.feature, tree.count(parent));
  }
}

void RowPartition::catch_up(Shard& shard, const Page& page, size_t thread) {
  if (pending_.empty()) return;
  const PhaseTimer timer(Phase::kPartition);
  std::vector<Range>& runs = shard.runs;
  runs.resize(pending_.back().left + 2);
  for (const Pending& split : pending_) {
    const Range run = runs[split.parent];
    const size_t middle = run.begin + partition(shard, page, split, scratches_[thread]);
    runs[split.left] = {run.begin, middle};
    runs[split.left + 1] = {middle, run.end};
  }
}

void RowPartition::forget() {
  pending_.clear();
  sides_.clear();
  pending_rows_ = 0;
}

// A listed column is merged with the node's rows if either is far shorter, and otherwise marked out in full.
size_t RowPartition::partition(const Shard& shard, const Page& page, const Pending& split,
                               const Scratch& scratch) {
  const Range run = shard.runs[split.parent];
  Row* rows = &shard.rows[run.begin];
  Row* spare = scratch.spare.data();
  const uint8_t* goes_left = &sides_[split.first_side];
  BinColumn view;
  const BinColumn& column = columns_.column(page, shard.first_of_page, split.feature, view);
  const bool close = run.size() >= kMinClose && rows[run.size() - 1] - rows[0] < kCloseSpacing * run.size();
  if (close && !column.listed && column.stride == 0 && !column.two_bytes &&
      kernels().partition_close != nullptr) {
    const ByteTest test = byte_test(goes_left, data_.features[split.feature].bins());
    return kernels().partition_close(rows, run.size(), column.bins.data(), test, scratch.bits.data(), spare);
  }
  const size_t listed = column.rows.size() * shard.rows.size() / page.rows;
  if (!column.listed || listed * kFarShorter < run.size() || run.size() * kFarShorter <= listed) {
    return partition_rows(data_.features[split.feature], column, goes_left, rows, run.size(), spare);
  }
  const size_t common = data_.features[split.feature].common_bin;
  uint8_t* marks = &marks_[shard.first_of_page];
  const Range span{rows[0], size_t{rows[run.size() - 1]} + 1};
  const auto for_listed = [&](auto visit) { column.for_uncommon(common, span, visit); };
  for_listed([=](Row row, size_t bin) { marks[row] = 1 + (goes_left[bin] & 1); });
  const std::array<uint8_t, 3> by_mark{goes_left[common], 0, 0xFF};
  const size_t left = kernels().partition(rows, run.size(), marks, false, by_mark.data(), spare);
  for_listed([=](Row row, size_t) { marks[row] = 0; });
  return left;
}

void RowPartition::find_leaves(const Sapling& tree, NodeId* leaves) {
  const auto write = [&](size_t index, const Page&, size_t) {
    const PhaseTimer timer(Phase::kLeaves);
    const Shard& shard = shards_[index];
    const Row* __restrict rows = shard.rows.data();
    for (NodeId id = 0; id < tree.size(); ++id) {
      if (tree[id].left != 0) continue;
      const Range run = shard.runs[id];
      const NodeId number = tree[id].number;
      NodeId* own = leaves + shard.first_of_page;
#pragma GCC unroll 4
      for (size_t i = run.begin; i < run.end; ++i) own[rows[i]] = number;
    }
  };
  for_shards(write, true);
}

}  // namespace fastboost
