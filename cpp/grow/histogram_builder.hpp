// Builds a node's histogram from its rows, in one of two ways that give the same integers.
//
// By group, a task adds all the node's rows to the cells of a few features. By shard, a task adds its own
// rows to its thread's cells of all features, and those are then summed group by group. Workers that split
// the rows do the same in between: each sends every other the cells of that one's groups.
#pragma once

#include <optional>
#include <vector>

#include "grow/row_partition.hpp"
#include "split/candidates.hpp"

namespace fastboost {

class HistogramBuilder {
 public:
  HistogramBuilder(const BinnedData& data, const Candidates& candidates, RowPartition& partition,
                   const Workplace& place);

  // `words` are the rows' statistics. Bundles with no allowed feature are not built.
  void start(const Encoding& encoding, const Word* words, const uint8_t* allowed);

  [[nodiscard]] double updates_per_row() const { return updates_per_row_; }
  [[nodiscard]] bool prefers_shards(const Sapling& tree, NodeId node) const;

  // The groups that this worker builds.
  [[nodiscard]] Range own_groups() const { return groups_by_rank_[place_.reducer.rank()]; }
  // Whether rows are reached only in passes, which then fill up to that many nodes each.
  [[nodiscard]] bool works_in_passes() const {
    return data_.whole() == nullptr || place_.reducer.splits_rows();
  }
  [[nodiscard]] size_t nodes_per_pass() const;

  // The first step by shard.
  void fill_shards(const Sapling& tree, const std::vector<NodeId>& nodes);

  // Writes one group's candidates: from the rows or, given its place among the nodes filled, from the shards.
  void build(const Sapling& tree, NodeId node, size_t group, std::optional<size_t> filled, const Planes* out,
             size_t thread);

 private:
  // The chosen columns of one panel.
  struct Selection {
    FillPanel panel;   // without its bins
    size_t index = 0;  // of the panel
    size_t first_cell = 0;
    std::vector<uint32_t> columns;
    std::vector<uint32_t> offsets;
    bool tiled = false;
  };

  // The cells of some bundles: packed words, and for a large node the planes that those are emptied into.
  struct alignas(64) Cells {
    Buffer<Word> words;
    Buffer<Word> wide;
    size_t size = 0;
    bool packed = false;
    size_t rows_in_words = 0;

    [[nodiscard]] Word* sums() const { return packed ? words.data() : wide.data(); }
    [[nodiscard]] Word* plane(size_t index) const { return &wide[index * size]; }
  };

  // One thread's cells, for each node of a pass.
  struct alignas(64) Lane {
    std::vector<Cells> cells;
    bool used = false;
  };

  [[nodiscard]] Range bundles_of(size_t rank) const;
  [[nodiscard]] Selection select(Range bundles) const;
  template <class Visit>
  void for_cell_runs(Range bundles, Visit visit) const;
  void clear(Cells& cells, Range bundles, bool packed) const;
  void empty_words(Cells& cells, Range bundles) const;
  template <class Fill>
  void add_rows(Cells& cells, Range bundles, RowSpan rows, Fill fill) const;
  void fill_panel(const Selection& selection, const Page& page, const FillRows& rows, Word* cells,
                  size_t thread);
  void add_to_all(Cells& cells, const Page& page, RowSpan rows, size_t thread);
  template <class Visit>
  void for_words(const Cells& cells, Range bundles, Visit visit) const;
  const Cells& gather_lanes(size_t nearest, size_t filled, Range bundles) const;
  void reduce_scatter(size_t nodes);
  void convert(const Cells& cells, size_t first_cell, Range bundles, const Sums* total, const Planes* out,
               size_t thread);

  const BinnedData& data_;
  const Candidates& candidates_;
  RowPartition& partition_;
  const Workplace& place_;
  Encoding encoding_;
  const Word* words_ = nullptr;
  std::vector<uint8_t> chosen_;  // by bundle
  std::vector<Selection> by_panel_;
  std::vector<Selection> by_group_;
  double updates_per_row_ = 0;
  size_t codes_ = 0;
  std::vector<Range> groups_by_rank_;
  std::vector<Lane> lanes_;
  std::vector<Message> messages_;  // by rank
  std::vector<Cells> thread_cells_;
  std::vector<Buffer<Word>> spares_;  // by thread
  std::vector<Buffer<Word>> tiles_;   // by thread
};

}  // namespace fastboost
