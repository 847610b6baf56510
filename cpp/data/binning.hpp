// Features as columns of bins. NaN has the last bin, and an absent sparse entry has the bin of zero.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "base/team.hpp"
#include "data/values.hpp"

namespace fastboost {

constexpr size_t kMaxBins = 65535;  // besides the one for missing values

struct Feature {
  std::vector<double> cuts;  // empty for a categorical feature, whose codes are its bins
  size_t value_bins = 1;
  bool categorical = false;
  bool has_missing = false;
  bool merges_values = false;  // it has more distinct values than bins
  size_t common_bin = 0;       // the bin of most rows, if any is
  size_t uncommon = 0;         // rows outside the common bin, or all rows if no bin holds most

  [[nodiscard]] size_t bins() const { return value_bins + (has_missing ? 1 : 0); }
};

// Either every row's bin, or a list of the rows outside the common bin, with theirs.
struct BinColumn {
  Buffer<uint8_t> bins;
  bool two_bytes = false;
  bool listed = false;
  Buffer<Row> rows;
  // With a `stride`, in bytes, it is a view of a panel's codes, and serves only to partition rows. If the
  // codes are joint, the bin is their digit of that `radix`.
  uint32_t stride = 0;
  uint32_t radix = 0;

  [[nodiscard]] size_t bin(size_t index) const {
    return two_bytes ? reinterpret_cast<const uint16_t*>(bins.data())[index] : bins[index];
  }

  [[nodiscard]] size_t digit(size_t code, size_t count) const {
    return radix > 0 ? code / radix % count : code;
  }
  // Calls use(a pointer to the bins, of their own type).
  template <class Use>
  auto with_bins(Use use) const {
    return two_bytes ? use(reinterpret_cast<uint16_t*>(bins.data())) : use(bins.data());
  }

  // Calls visit(row, bin) for the rows of `range` that are outside `common_bin`, in order.
  template <class Visit>
  void for_uncommon(size_t common_bin, Range range, Visit visit) const {
    with_bins([&](const auto* typed) {
      if (listed) {
        const Row* first = rows.data();
        for (size_t i = std::lower_bound(first, first + rows.size(), range.begin) - first;
             i < rows.size() && first[i] < range.end; ++i) {
          visit(first[i], size_t{typed[i]});
        }
        return;
      }
      std::array<Row, 256> found;  // gathered first, to keep an unpredictable branch out of the loop
      for (size_t begin = range.begin; begin < range.end; begin += found.size()) {
        size_t count = 0;
        for (size_t row = begin; row < std::min(range.end, begin + found.size()); ++row) {
          found[count] = static_cast<Row>(row);
          count += typed[row] != common_bin ? 1 : 0;
        }
        for (size_t i = 0; i < count; ++i) visit(found[i], size_t{typed[found[i]]});
      }
    });
  }
};

struct BinnedColumns {
  size_t rows = 0;
  std::vector<Feature> features;
  std::vector<BinColumn> columns;
};

// `levels` gives each column's number of categories, coded from 0, or zero for a numeric column.
BinnedColumns bin_columns(const Table& table, const std::vector<size_t>& levels, size_t max_bins, Team& team);

// Bins a part of a table of `all_rows`, whose features are known.
BinnedColumns bin_columns_as(const Table& table, const std::vector<Feature>& features, size_t all_rows,
                             Team& team);

// Throws unless bin_columns could take these.
void check_shape(size_t rows, size_t width, const std::vector<size_t>& levels, size_t max_bins);

// All but `has_missing`. Its `uncommon` counts the rows without the commonest value, as far as `found` knows.
Feature feature_from(const ValueCounts& found, size_t levels, size_t max_bins, size_t rows);

// Bins some numeric features again, by the given cuts.
void rebin_columns(const Table& table, const std::vector<size_t>& features,
                   std::vector<std::vector<double>> cuts, BinnedColumns& binned, Team& team);

// By feature: whether it has more than one value.
std::vector<uint8_t> varying_features(const std::vector<Feature>& features);

}  // namespace fastboost
