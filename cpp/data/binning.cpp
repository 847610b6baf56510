#include "data/binning.hpp"

#include <cmath>
#include <numeric>

#include "base/errors.hpp"
#include "base/profile.hpp"
#include "data/cuts.hpp"
#include "kernels/cut_search.hpp"

namespace fastboost {
namespace {

constexpr size_t kTogether = 16;  // columns: a cache line of a row-major float32 table
constexpr size_t kTile = 256;
constexpr size_t kListedShare = 16;  // a column with fewer than one uncommon row in this many is listed

size_t bin_of(const Feature& feature, double value) {
  if (feature.categorical) return std::min(static_cast<size_t>(std::max(value, 0.0)), feature.value_bins - 1);
  return std::lower_bound(feature.cuts.begin(), feature.cuts.end(), value) - feature.cuts.begin();
}

std::vector<double> code_cuts(size_t levels) {
  std::vector<double> cuts(levels - 1);
  std::iota(cuts.begin(), cuts.end(), 0.5);
  return cuts;
}

BinColumn make_column(size_t size, bool two_bytes) {
  BinColumn column;
  column.bins = Buffer<uint8_t>(size * (two_bytes ? 2 : 1));
  column.two_bytes = two_bytes;
  return column;
}

// Takes one column from values to bins.
class ColumnBinner {
 public:
  // `feature.uncommon` is a guess at those of `all_rows`. With `fixed`, its common bin must stay.
  ColumnBinner(const Column& source, size_t rows, Feature feature, size_t all_rows, bool fixed = false)
      : source_(&source),
        rows_(rows),
        feature_(std::move(feature)),
        search_(feature_.categorical ? code_cuts(feature_.value_bins) : feature_.cuts),
        has_common_(feature_.uncommon < all_rows),
        mostly_common_(8 * feature_.uncommon < all_rows),
        fixed_(fixed) {
    column_.two_bytes = feature_.value_bins > UINT8_MAX;
  }

  // Whether its bins are sure to stay as they are written: a byte for each row.
  [[nodiscard]] bool plain() const { return !source_->sparse && !column_.two_bytes && !mostly_common_; }

  void use_bins(Buffer<uint8_t> bins) { column_.bins = std::move(bins); }
  void make_bins() { column_ = make_column(source_->stored, column_.two_bytes); }

  // Says whether the column reaches that far.
  bool assign(size_t tile_index) {
    if (tile_index * kTile >= source_->stored) return false;
    const Range range = tile(source_->stored, kTile, tile_index);
    feature_.has_missing |= column_.with_bins([&](auto* bins) {
      return search_.find(source_->values.from(range.begin), range.size(), feature_.value_bins,
                          bins + range.begin);
    });
    return true;
  }

  void finish(Feature& feature, BinColumn& column) && {
    if (source_->sparse && source_->stored * kListedShare < rows_ &&
        (!fixed_ || feature_.common_bin == zero_bin())) {
      feature_.common_bin = zero_bin();
      list(source_->stored, [&](size_t index) { return source_->rows[index]; });
    } else {
      if (source_->sparse) spread();
      if (column_.two_bytes && feature_.bins() <= kByteCells) narrow();
      feature_.uncommon = has_common_ ? count_uncommon(rows_) : rows_;
      if (feature_.uncommon * kListedShare < rows_) list(rows_, [](size_t index) { return index; });
    }
    feature = std::move(feature_);
    column = std::move(column_);
  }

 private:
  [[nodiscard]] size_t zero_bin() const { return bin_of(feature_, 0); }

  [[nodiscard]] size_t count_uncommon(size_t size) const {
    return size - column_.with_bins([&](auto* bins) {
      using Bin = std::remove_pointer_t<decltype(bins)>;
      uint32_t count = 0;
      const auto common = static_cast<Bin>(feature_.common_bin);
      for (size_t i = 0; i < size; ++i) count += bins[i] == common ? 1 : 0;
      return count;
    });
  }

  void spread() {
    BinColumn full = make_column(rows_, column_.two_bytes);
    full.with_bins([&](auto* bins) {
      std::fill_n(bins, rows_, zero_bin());
      for (size_t i = 0; i < source_->stored; ++i) bins[source_->rows[i]] = column_.bin(i);
    });
    column_ = std::move(full);
  }

  void narrow() {
    BinColumn bytes = make_column(rows_, false);
    column_.with_bins([&](auto* bins) { std::copy_n(bins, rows_, bytes.bins.data()); });
    column_ = std::move(bytes);
  }

  template <class RowOf>
  void list(size_t size, RowOf row_of) {
    feature_.uncommon = count_uncommon(size);
    BinColumn listed = make_column(feature_.uncommon, column_.two_bytes);
    listed.listed = true;
    listed.rows = Buffer<Row>(feature_.uncommon);
    size_t count = 0;
    listed.with_bins([&](auto* bins) {
      column_.for_uncommon(feature_.common_bin, {0, size}, [&](size_t index, size_t bin) {
        listed.rows[count] = static_cast<Row>(row_of(index));
        bins[count++] = bin;
      });
    });
    column_ = std::move(listed);
  }

  const Column* source_;
  size_t rows_;
  Feature feature_;
  CutSearch search_;
  BinColumn column_;
  bool has_common_;
  bool mostly_common_;
  bool fixed_;
};

using Binners = std::vector<std::pair<size_t, ColumnBinner>>;  // with the feature of each

// make(a range of the `count` columns, thread) gives their binners, which then take turns tile by tile.
template <class Make>
void run_binners(size_t count, BinnedColumns& binned, Team& team, Make make) {
  const size_t tasks = std::min(count, round_up(ceil_div(count, kTogether), team.size()));
  team.for_each(tasks, [&](size_t task, size_t thread) {
    const PhaseTimer timer(Phase::kBin);
    Binners binners = make(piece(count, tasks, task), thread);
    const auto plain =
        std::count_if(binners.begin(), binners.end(), [](const auto& own) { return own.second.plain(); });
    std::vector<Buffer<uint8_t>> together = Buffer<uint8_t>::several(plain, binned.rows);
    auto next = together.begin();
    for (auto& [c, binner] : binners)
      binner.plain() ? binner.use_bins(std::move(*next++)) : binner.make_bins();
    bool busy = true;
    for (size_t index = 0; busy; ++index) {
      busy = false;
      for (auto& [c, binner] : binners) busy |= binner.assign(index);
      if (index % 1024 == 1023) team.poll(thread);
    }
    for (auto& [c, binner] : binners) std::move(binner).finish(binned.features[c], binned.columns[c]);
  });
}

}  // namespace

void check_shape(size_t rows, size_t width, const std::vector<size_t>& levels, size_t max_bins) {
  require(rows > 0 && rows <= kMaxRows, "X must have between 1 and 2,000,000,000 rows");
  require(max_bins >= 2 && max_bins <= kMaxBins, "max_bin must be between 2 and 65535");
  require(levels.size() == width, "levels must have one entry for each column");
  for (const size_t count : levels) require(count <= kMaxBins, "a column has more than 65535 categories");
}

Feature feature_from(const ValueCounts& found, size_t levels, size_t max_bins, size_t rows) {
  Feature feature;
  feature.categorical = levels > 0;
  if (!feature.categorical) feature.cuts = choose_cuts(found, max_bins);
  feature.value_bins = feature.categorical ? levels : feature.cuts.size() + 1;
  feature.merges_values = !feature.categorical && found.values.size() > feature.value_bins;
  feature.uncommon = rows;
  const size_t total = std::accumulate(found.counts.begin(), found.counts.end(), found.missing);
  const auto most = std::max_element(found.counts.begin(), found.counts.end());
  const size_t common = std::max(found.missing, most != found.counts.end() ? *most : 0);
  if (2 * common <= total) return feature;
  feature.common_bin = common == found.missing ? feature.value_bins
                                               : bin_of(feature, found.values[most - found.counts.begin()]);
  feature.uncommon = (total - common) * rows / total;
  return feature;
}

BinnedColumns bin_columns(const Table& table, const std::vector<size_t>& levels, size_t max_bins,
                          Team& team) {
  const size_t width = table.columns.size();
  check_shape(table.rows, width, levels, max_bins);
  BinnedColumns binned{table.rows, std::vector<Feature>(width), std::vector<BinColumn>(width)};
  run_binners(width, binned, team, [&](Range columns, size_t thread) {
    Binners binners;
    count_values(table, columns, max_bins, [&](size_t c, const ValueCounts& found) {
      team.poll(thread);
      binners.emplace_back(c, ColumnBinner(table.columns[c], table.rows,
                                           feature_from(found, levels[c], max_bins, table.rows), table.rows));
    });
    return binners;
  });
  return binned;
}

BinnedColumns bin_columns_as(const Table& table, const std::vector<Feature>& features, size_t all_rows,
                             Team& team) {
  const size_t width = features.size();
  require(table.columns.size() == width, "a part has another number of columns");
  BinnedColumns binned{table.rows, std::vector<Feature>(width), std::vector<BinColumn>(width)};
  run_binners(width, binned, team, [&](Range columns, size_t) {
    Binners binners;
    for (size_t c = columns.begin; c < columns.end; ++c) {
      binners.emplace_back(c, ColumnBinner(table.columns[c], table.rows, features[c], all_rows, true));
    }
    return binners;
  });
  for (size_t c = 0; c < width; ++c) {
    require(binned.features[c].has_missing == features[c].has_missing,
            "X has changed since it was first read");
  }
  return binned;
}

void rebin_columns(const Table& table, const std::vector<size_t>& features,
                   std::vector<std::vector<double>> cuts, BinnedColumns& binned, Team& team) {
  run_binners(features.size(), binned, team, [&](Range some, size_t) {
    Binners binners;
    for (size_t i = some.begin; i < some.end; ++i) {
      Feature feature;
      feature.value_bins = cuts[i].size() + 1;
      feature.cuts = std::move(cuts[i]);
      feature.uncommon = table.rows;
      binners.emplace_back(
          features[i], ColumnBinner(table.columns[features[i]], table.rows, std::move(feature), table.rows));
    }
    return binners;
  });
}

std::vector<uint8_t> varying_features(const std::vector<Feature>& features) {
  std::vector<uint8_t> varying;
  varying.reserve(features.size());
  for (const Feature& feature : features)
    varying.push_back(feature.bins() > 1 && feature.uncommon > 0 ? 1 : 0);
  return varying;
}

}  // namespace fastboost
