#include "grow/histogram_builder.hpp"

#include <cstring>

#include "base/errors.hpp"
#include "base/profile.hpp"
#include "kernels/newton.hpp"

namespace fastboost {
namespace {

// Summing the shards moves every cell between cores, which pays only with this many updates to each.
constexpr double kUpdatesPerSharedCell = 4;
constexpr size_t kLeastTiledRows = 1024;
constexpr size_t kLaneBytes = size_t{32} << 20;

}  // namespace

HistogramBuilder::HistogramBuilder(const BinnedData& data, const Candidates& candidates,
                                   RowPartition& partition, const Workplace& place)
    : data_(data),
      candidates_(candidates),
      partition_(partition),
      place_(place),
      lanes_(place.team.size()),
      thread_cells_(place.team.size()),
      spares_(place.team.size()),
      tiles_(place.team.size()) {
  for (size_t rank = 0; rank < place.reducer.workers(); ++rank) {
    groups_by_rank_.push_back(candidates.groups_of(rank, place.reducer.workers()));
  }
}

Range HistogramBuilder::bundles_of(size_t rank) const {
  const Range groups = groups_by_rank_[rank];
  if (groups.size() == 0) return {};
  return {candidates_.groups()[groups.begin].bundles.begin, candidates_.groups()[groups.end - 1].bundles.end};
}

size_t HistogramBuilder::nodes_per_pass() const {
  const size_t words = (data_.first_cell.back() + 1) * (encoding_.width + 3 * encoding_.outputs);
  return works_in_passes() ? std::max<size_t>(1, kLaneBytes / (words * sizeof(Word))) : 1;
}

HistogramBuilder::Selection HistogramBuilder::select(Range bundles) const {
  Selection selection;
  selection.first_cell = data_.first_cell[bundles.begin];
  const auto panel = std::partition_point(data_.panels.begin(), data_.panels.end(),
                                          [&](const Panel& p) { return p.bundles.end <= bundles.begin; });
  if (panel == data_.panels.end()) return selection;
  double busy_cells = 0;  // roughly: a column that is mostly one value touches few
  for (size_t b = bundles.begin; b < bundles.end; ++b) {
    if (chosen_[b] == 0) continue;
    selection.columns.push_back(b - panel->bundles.begin);
    selection.offsets.push_back(data_.first_cell[b] - selection.first_cell);
    const Feature& first = data_.features[data_.bundles[b].parts[0].features[0]];
    busy_cells +=
        static_cast<double>(data_.bundles[b].codes * first.uncommon) / static_cast<double>(data_.all_rows);
  }
  selection.tiled = prefers_tiles(busy_cells);
  const size_t count = selection.columns.size();
  selection.index = panel - data_.panels.begin();
  selection.panel = {
      nullptr,
      panel->stride,
      panel->two_bytes,
      count,
      selection.columns.data(),
      selection.offsets.data(),
      !panel->two_bytes && count > 0 && selection.columns.back() - selection.columns[0] + 1 == count};
  return selection;
}

void HistogramBuilder::start(const Encoding& encoding, const Word* words, const uint8_t* allowed) {
  encoding_ = encoding;
  words_ = words;
  std::vector<uint8_t> chosen(data_.bundles.size(), allowed == nullptr ? 1 : 0);
  for (size_t b = 0; b < chosen.size() && allowed != nullptr; ++b) {
    for (const Part& part : data_.bundles[b].parts) {
      for (const uint32_t feature : part.features) chosen[b] |= allowed[feature];
    }
  }
  if (const Range own = bundles_of(place_.reducer.rank()); !place_.reducer.splits_rows()) {
    std::fill_n(chosen.data(), own.begin, 0);
    std::fill(chosen.data() + own.end, chosen.data() + chosen.size(), 0);
  }
  if (chosen == chosen_) return;
  chosen_ = std::move(chosen);
  by_panel_.clear();
  by_group_.clear();
  updates_per_row_ = static_cast<double>(data_.listed_entries()) / static_cast<double>(data_.rows() + 1);
  for (const Panel& panel : data_.panels) {
    updates_per_row_ += static_cast<double>(by_panel_.emplace_back(select(panel.bundles)).panel.count);
  }
  for (const Group& group : candidates_.groups()) by_group_.push_back(select(group.bundles));
  codes_ = 0;
  for (size_t b = 0; b < chosen_.size(); ++b) codes_ += chosen_[b] * data_.bundles[b].codes;
}

bool HistogramBuilder::prefers_shards(const Sapling& tree, NodeId node) const {
  if (data_.listed_entries() > 0 || works_in_passes()) return true;
  if (place_.shards.count() == 1 || data_.panels.size() >= 4 * place_.team.size()) return false;
  return static_cast<double>(tree.count(node)) * updates_per_row_ >=
             kUpdatesPerSharedCell * static_cast<double>(codes_) &&
         !partition_.lopsided(tree[node].parent);
}

// Calls visit(a range of cells in use, counted from the first bundle's).
template <class Visit>
void HistogramBuilder::for_cell_runs(Range bundles, Visit visit) const {
  constexpr size_t kBridged = 16;
  const size_t base = data_.first_cell[bundles.begin];
  Range run;
  for (size_t b = bundles.begin; b < bundles.end; ++b) {
    if (chosen_[b] == 0) continue;
    const size_t first = data_.first_cell[b] - base;
    if (first > run.end + kBridged) {
      visit(run);
      run.begin = first;
    }
    run.end = first + data_.bundles[b].codes;
  }
  visit(run);
}

void HistogramBuilder::clear(Cells& cells, Range bundles, bool packed) const {
  const size_t width = encoding_.width;
  const size_t planes = packed ? 0 : 3 * encoding_.outputs;
  cells.size = round_up(data_.first_cell[bundles.end] - data_.first_cell[bundles.begin], 8) + 8;
  cells.packed = packed;
  cells.rows_in_words = 0;
  cells.words.reserve(cells.size * width);
  cells.wide.reserve(cells.size * planes);
  for_cell_runs(bundles, [&](Range run) {
    std::memset(&cells.words[run.begin * width], 0, run.size() * width * sizeof(Word));
    for (size_t p = 0; p < planes; ++p) std::memset(cells.plane(p) + run.begin, 0, run.size() * sizeof(Word));
  });
}

void HistogramBuilder::empty_words(Cells& cells, Range bundles) const {
  if (cells.packed || std::exchange(cells.rows_in_words, 0) == 0) return;
  const size_t width = encoding_.width;
  for_cell_runs(bundles, [&](Range run) {
    for (size_t begin = run.begin; begin < run.end; begin += kByteCells) {
      const Range some{begin, std::min(run.end, begin + kByteCells)};
      Word* words = &cells.words[begin * width];
      for (size_t k = 0; k < encoding_.outputs; ++k) {
        const Planes wide{{cells.plane(3 * k), cells.plane(3 * k + 1), cells.plane(3 * k + 2)}};
        kernels().unpack(words + k * encoding_.words_per_output(), width, encoding_.packing, 1, wide, some);
      }
      std::memset(words, 0, some.size() * width * sizeof(Word));
    }
  });
}

// The words of a node that is not packed are emptied before they can overflow, and must be once more at the
// end.
template <class Fill>
void HistogramBuilder::add_rows(Cells& cells, Range bundles, RowSpan rows, Fill fill) const {
  for (size_t begin = 0; begin < rows.count;) {
    if (cells.rows_in_words == encoding_.capacity) empty_words(cells, bundles);
    const size_t count = std::min(encoding_.capacity - cells.rows_in_words, rows.count - begin);
    require(count > 0, "the workers disagree on the rows of a node");
    fill(FillRows{rows.rows + begin, count, words_ + rows.first_of_page * encoding_.width, encoding_.width});
    cells.rows_in_words += count;
    begin += count;
  }
}

void HistogramBuilder::fill_panel(const Selection& selection, const Page& page, const FillRows& rows,
                                  Word* cells, size_t thread) {
  FillPanel panel = selection.panel;
  panel.bins = page.panels[selection.index].data();
  if (selection.tiled && rows.count >= kLeastTiledRows) panel.tiles = tiles_[thread].reserve(2 * kTileWords);
  kernels().fill_panel(rows, panel, cells);
}

void HistogramBuilder::add_to_all(Cells& cells, const Page& page, RowSpan rows, size_t thread) {
  add_rows(cells, {0, data_.bundles.size()}, rows, [&](const FillRows& block) {
    for (const Selection& selection : by_panel_) {
      if (selection.panel.count == 0) continue;
      fill_panel(selection, page, block, &cells.words[selection.first_cell * encoding_.width], thread);
    }
    const RowLists& lists = page.lists;
    if (lists.entries > 0) {
      kernels().fill_lists(block, {lists.starts.data(), lists.cells.data(), lists.four_bytes},
                           cells.words.data());
    }
  });
}

void HistogramBuilder::fill_shards(const Sapling& tree, const std::vector<NodeId>& nodes) {
  const Range all{0, data_.bundles.size()};
  double updates = 0;
  for (const NodeId node : nodes) updates += static_cast<double>(tree.count(node)) * updates_per_row_;
  profile.count_updates(static_cast<size_t>(updates));
  const auto open = [&](Lane& lane) {
    if (std::exchange(lane.used, true)) return;
    lane.cells.resize(std::max(lane.cells.size(), nodes.size()));
    for (size_t i = 0; i < nodes.size(); ++i)
      clear(lane.cells[i], all, encoding_.packs(tree.count(nodes[i])));
  };
  const auto fill = [&](size_t shard, const Page& page, size_t thread) {
    const PhaseTimer timer(Phase::kFill);
    open(lanes_[thread]);
    for (size_t i = 0; i < nodes.size(); ++i) {
      add_to_all(lanes_[thread].cells[i], page, partition_.rows(shard, nodes[i]), thread);
      if (data_.whole() != nullptr) empty_words(lanes_[thread].cells[i], all);
    }
  };
  for (Lane& lane : lanes_) lane.used = false;
  // With so few updates, one set of cells for all shards is the faster.
  const bool parallel = updates >= static_cast<double>(codes_) || data_.whole() == nullptr;
  if (!parallel) partition_.catch_up();
  partition_.for_shards(fill, parallel);
  if (data_.pages() == 0) open(lanes_[0]);
  place_.team.for_each(data_.whole() != nullptr ? 0 : lanes_.size(), [&](size_t lane, size_t) {
    for (size_t i = 0; i < nodes.size() && lanes_[lane].used; ++i) empty_words(lanes_[lane].cells[i], all);
  });
  if (place_.reducer.splits_rows()) reduce_scatter(nodes.size());
}

// Calls visit(first, count) for the runs of sums() that belong to some bundles.
template <class Visit>
void HistogramBuilder::for_words(const Cells& cells, Range bundles, Visit visit) const {
  const size_t base = data_.first_cell[bundles.begin];
  for_cell_runs(bundles, [&](Range run) {
    if (cells.packed) visit((base + run.begin) * encoding_.width, run.size() * encoding_.width);
    for (size_t p = 0; !cells.packed && p < 3 * encoding_.outputs; ++p)
      visit(p * cells.size + base + run.begin, run.size());
  });
}

// Sums one node's cells into those of the `nearest` lane, or of another if that has none.
const HistogramBuilder::Cells& HistogramBuilder::gather_lanes(size_t nearest, size_t filled,
                                                              Range bundles) const {
  while (!lanes_[nearest].used) nearest = (nearest + 1) % lanes_.size();
  const Cells& cells = lanes_[nearest].cells[filled];
  for (size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (lane == nearest || !lanes_[lane].used) continue;
    const Word* part = lanes_[lane].cells[filled].sums();
    for_words(cells, bundles,
              [&](size_t first, size_t count) { kernels().add(cells.sums() + first, part + first, count); });
  }
  return cells;
}

void HistogramBuilder::reduce_scatter(size_t nodes) {
  const Reducer& reducer = place_.reducer;
  messages_.resize(reducer.workers());
  place_.team.for_each(messages_.size(), [&](size_t rank, size_t) {
    if (rank == reducer.rank()) return;
    messages_[rank].clear();
    for (size_t i = 0; i < nodes; ++i) {
      const Cells& cells = gather_lanes(0, i, bundles_of(rank));
      for_words(cells, bundles_of(rank), [&](size_t first, size_t count) {
        append_terms(messages_[rank], cells.sums() + first, count);
      });
    }
  });
  reducer.exchange(messages_);
  const Lane& lane = *std::find_if(lanes_.begin(), lanes_.end(), [](const Lane& own) { return own.used; });
  for (size_t rank = 0; rank < messages_.size(); ++rank) {
    MessageReader theirs(messages_[rank]);
    for (size_t i = 0; i < nodes && rank != reducer.rank(); ++i) {
      for_words(lane.cells[i], bundles_of(reducer.rank()),
                [&](size_t first, size_t count) { theirs.add_terms(lane.cells[i].sums() + first, count); });
    }
  }
}

// `first_cell` is the one that `cells` begin with.
void HistogramBuilder::convert(const Cells& cells, size_t first_cell, Range bundles, const Sums* total,
                               const Planes* out, size_t thread) {
  const size_t width = encoding_.width;
  const bool packed = encoding_.packs(total->count);
  Word* spare = spares_[thread].reserve(candidates_.spare_size() + (width > 1 ? cells.size : 0));
  for (size_t b = bundles.begin; b < bundles.end; ++b) {
    if (chosen_[b] == 0) continue;
    const size_t first = data_.first_cell[b] - first_cell;
    for (size_t k = 0; k < encoding_.outputs; ++k) {
      const auto total_in = [&](size_t plane) {
        return plane_word(total[k], packed, encoding_.packing, plane);
      };
      if (!packed) {
        for (size_t p = 0; p < 3; ++p)
          candidates_.convert(b, cells.plane(3 * k + p) + first, total_in(p), out[k].plane[p], spare);
        continue;
      }
      Word* words = &cells.words[first * width + k];
      if (width > 1) {
        Word* own = spare + candidates_.spare_size();
        for (size_t i = 0, codes = data_.bundles[b].codes; i < codes; ++i) own[i] = words[i * width];
        words = own;
      }
      candidates_.convert(b, words, total_in(0), out[k].plane[0], spare);
    }
  }
}

void HistogramBuilder::build(const Sapling& tree, NodeId node, size_t group, std::optional<size_t> filled,
                             const Planes* out, size_t thread) {
  const Range bundles = candidates_.groups()[group].bundles;
  if (filled) {
    const PhaseTimer timer(Phase::kScan);
    convert(gather_lanes(thread, *filled, bundles), 0, bundles, tree.total(node), out, thread);
    return;
  }
  Cells& cells = thread_cells_[thread];
  if (by_group_[group].panel.count > 0) {
    const PhaseTimer timer(Phase::kFill);
    clear(cells, bundles, encoding_.packs(tree.count(node)));
    for (size_t shard = 0; shard < place_.shards.count(); ++shard) {
      add_rows(cells, bundles, partition_.rows(shard, node), [&](const FillRows& rows) {
        fill_panel(by_group_[group], *data_.whole(), rows, cells.words.data(), thread);
      });
    }
    empty_words(cells, bundles);
    profile.count_updates(tree.count(node) * by_group_[group].panel.count);
  }
  const PhaseTimer timer(Phase::kScan);
  convert(cells, data_.first_cell[bundles.begin], bundles, tree.total(node), out, thread);
}

}  // namespace fastboost
