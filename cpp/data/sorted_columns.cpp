#include "data/sorted_columns.hpp"

#include "base/errors.hpp"
#include "base/profile.hpp"
#include "data/ordering.hpp"

namespace fastboost {
namespace {

constexpr size_t kMinBlockEntries = 4096;
constexpr size_t kMaxJoinedEntries = size_t{1} << 24;

struct SortedEntries {
  SortedFeature feature;
  std::vector<Row> rows;
  std::vector<uint32_t> keys;  // counted from the feature's first
  double last = NAN;

  void add(size_t row, double value) {
    if (std::exchange(last, value) != value) {
      ++feature.distinct;
      if (feature.by_row.data == nullptr) feature.values.push_back(value);
    }
    rows.push_back(static_cast<Row>(row));
    keys.push_back(feature.distinct - 1);
  }
};

void add_zeros(const Column& column, size_t rows, SortedEntries& entries) {
  for (size_t row = 0, index = 0; row < rows; ++row) {
    const bool stored = index < column.stored && column.row(index) == row;
    if (!stored || column.values[index] == 0) entries.add(row, 0);
    index += stored ? 1 : 0;
  }
}

// Reuses the memory of `ordering` and `entries`.
void sort_column(const Column& column, size_t rows, size_t levels, Ordering& ordering,
                 SortedEntries& entries) {
  ordering.sort(column, {0, column.stored});
  const size_t zeros = rows - ordering.sorted.size() - ordering.missing.size();
  entries.rows.clear();
  entries.keys.clear();
  entries.last = NAN;
  SortedFeature& feature = entries.feature = {};
  feature.levels = levels;
  if (levels == 0 && !column.sparse) feature.by_row = column.values;
  // Leaving rows out costs a second pass over the others.
  feature.omits_zeros = levels == 0 && zeros > ordering.missing.size() && 4 * zeros > rows;
  auto item = ordering.sorted.begin();
  const auto add_until = [&](uint64_t key) {
    for (; item != ordering.sorted.end() && item->key < key; ++item)
      entries.add(column.row(item->index), key_value(item->key));
  };
  add_until(sort_key(0));
  feature.negatives = feature.distinct;
  if (zeros > 0 && !feature.omits_zeros) add_zeros(column, rows, entries);
  add_until(UINT64_MAX);
  feature.varying = feature.distinct + (feature.omits_zeros ? 1 : 0) + (ordering.missing.empty() ? 0 : 1) > 1;
  if (feature.omits_zeros) {
    for (const uint32_t index : ordering.missing) entries.rows.push_back(column.row(index));
    entries.keys.resize(entries.rows.size(), feature.distinct);
  }
  require(levels == 0 || feature.values.empty() ||
              (feature.values[0] >= 0 && feature.values.back() < static_cast<double>(levels)),
          "a category's code is out of range");
}

SortedBlock join(const SortedEntries* begin, const SortedEntries* end) {
  size_t size = 0;
  for (const SortedEntries* own = begin; own < end; ++own) size += own->rows.size();
  SortedBlock block{{}, {}, {}, Buffer<Row>(size), Buffer<uint32_t>(size)};
  size_t at = 0;
  uint32_t first_key = 0;
  for (const SortedEntries* own = begin; own < end; ++own) {
    if (own->rows.empty()) continue;
    std::copy(own->rows.begin(), own->rows.end(), &block.rows[at]);
    for (const uint32_t key : own->keys) block.keys[at++] = first_key + key;
    block.features.emplace_back(own->feature).first_key = first_key;
    block.ids.push_back(own->feature.feature);
    first_key = block.missing_keys.emplace_back(block.features.back().missing_key()) + 1;
  }
  return block;
}

}  // namespace

SortedColumns::SortedColumns(Table source, const std::vector<size_t>& levels, Team& team)
    : table(std::move(source)) {
  const size_t width = table.columns.size();
  require(table.rows > 0 && table.rows <= kMaxRows / 2,
          "tree_method='exact' takes at most 1,000,000,000 rows");
  require(levels.size() == width, "levels must have one entry for each column");
  const size_t enough = std::max(kMinBlockEntries, table.rows / 2);
  std::vector<SortedEntries> short_ones(width);
  std::vector<std::unique_ptr<SortedBlock>> long_ones(width);
  struct alignas(64) Scratch {
    Ordering ordering;
    SortedEntries entries;
  };
  std::vector<Scratch> scratches(team.size());
  team.for_each(width, [&](size_t f, size_t thread) {
    const PhaseTimer timer(Phase::kBin);
    SortedEntries& own = scratches[thread].entries;
    sort_column(table.columns[f], table.rows, levels[f], scratches[thread].ordering, own);
    if (!own.feature.varying) return;
    own.feature.feature = f;
    if (own.rows.size() >= enough) {
      long_ones[f] = std::make_unique<SortedBlock>(join(&own, &own + 1));
    } else {
      short_ones[f] = own;
    }
  });
  // Every node visits every block, so the short columns make no more of them than the threads need.
  size_t shared = 0;
  for (const SortedEntries& own : short_ones) shared += own.rows.size();
  const size_t full = std::clamp(shared / (2 * team.size()), enough, std::max(enough, kMaxJoinedEntries));
  size_t first = 0;
  size_t size = 0;
  for (size_t f = 0; f < width; ++f) {
    if (long_ones[f]) blocks.push_back(std::move(*long_ones[f]));
    size += short_ones[f].rows.size();
    if (size >= full || (f + 1 == width && size > 0)) {
      blocks.push_back(join(&short_ones[first], &short_ones[f] + 1));
      for (size = 0; first <= f; ++first) short_ones[first] = {};
    }
  }
}

}  // namespace fastboost
