#include "data/proposals.hpp"

#include <cfloat>

#include "base/profile.hpp"
#include "data/ordering.hpp"
#include "data/sketch.hpp"

namespace fastboost {
namespace {

constexpr size_t kPageRows = 65536;
constexpr size_t kPointsPerBin = 4;

}  // namespace

Proposer::Proposer(const Column& column, size_t rows) : column_(column) {
  Ordering ordering;
  for (size_t page = 0; page * kPageRows < rows; ++page) {
    const Range own = tile(rows, kPageRows, page);
    ordering.sort(column, {column.first_from(own.begin), column.first_from(own.end)});
    const auto& sorted = ordering.sorted;
    has_zero_ |= sorted.size() + ordering.missing.size() < own.size();
    std::vector<uint32_t>& order = pages_.emplace_back(sorted.size());
    for (size_t i = 0; i < sorted.size(); ++i) {
      order[i] =
          sorted[i].index | (i + 1 == sorted.size() || sorted[i + 1].key != sorted[i].key ? kEndsRun : 0);
    }
  }
}

std::vector<double> Proposer::cuts(const uint32_t* weights, size_t max_bins) const {
  std::vector<WeightedSketch> sketches;
  std::vector<uint32_t> gathered;
  for (const std::vector<uint32_t>& order : pages_) {
    gathered.resize(order.size());
    int64_t total = 0;
    for (size_t i = 0; i < order.size(); ++i)
      total += gathered[i] = weights[column_.row(order[i] & ~kEndsRun)];
    sketches.push_back(WeightedSketch::of_sorted(
        order.size(), thinning_step(total, kPointsPerBin * max_bins),
        [&](size_t i) { return std::pair{gathered[i], order[i] >= kEndsRun}; },
        [&](size_t i) { return column_.values[order[i] & ~kEndsRun]; }));
  }
  std::vector<double> cuts;
  if (has_zero_ && max_bins > 3) cuts = {-DBL_TRUE_MIN, 0};
  const WeightedSketch sketch = WeightedSketch::merged(sketches).pruned(max_bins - 1 - cuts.size());
  for (size_t i = 0; i + 1 < sketch.points().size(); ++i) cuts.push_back(sketch.points()[i].value);
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  return cuts;
}

ProposalData::ProposalData(Table source, std::vector<size_t> category_levels, size_t most_bins,
                           BundleOptions bundle_options, Team& team)
    : table(std::move(source)),
      levels(std::move(category_levels)),
      max_bins(most_bins),
      bundling(bundle_options) {
  const BinnedColumns binned = bin_columns(table, levels, max_bins, team);
  for (size_t f = 0; f < binned.features.size(); ++f) {
    if (binned.features[f].merges_values) proposed.push_back(f);
  }
  proposers.resize(proposed.size());
  team.for_each(proposed.size(), [&](size_t i, size_t) {
    const PhaseTimer timer(Phase::kBin);
    proposers[i] = Proposer(table.columns[proposed[i]], table.rows);
  });
}

}  // namespace fastboost
