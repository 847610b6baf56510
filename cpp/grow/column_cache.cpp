#include "grow/column_cache.hpp"

#include <algorithm>

#include "base/profile.hpp"

namespace fastboost {
namespace {

constexpr size_t kMostBytes = size_t{160} << 20;
constexpr double kFading = 0.75;
constexpr double kLead = 1.5;  // over the column that it replaces, so that two do not take turns

}  // namespace

ColumnCache::ColumnCache(const BinnedData& data) : data_(data) {
  if (!data.on_disk()) return;
  most_ = std::min(data.features.size() / 4, kMostBytes / data.rows());
  demand_.resize(data.features.size());
  bins_.resize(data.features.size());
}

void ColumnCache::choose() {
  const auto less_wanted = [&](size_t a, size_t b) { return demand_[a] < demand_[b]; };
  for (size_t feature = 0; feature < demand_.size(); ++feature) {
    // Loading costs about as much as splitting a quarter of the rows.
    if (bins_[feature] || 4 * demand_[feature] < static_cast<double>(data_.all_rows) ||
        data_.features[feature].bins() > kByteCells)
      continue;
    if (kept_.size() < most_) {
      bins_[feature] = allocate_zeroed(data_.rows() + kSlack);
      kept_.push_back(feature);
    } else {
      size_t& least = *std::min_element(kept_.begin(), kept_.end(), less_wanted);
      if (demand_[feature] < kLead * demand_[least]) continue;
      loading_.erase(std::remove(loading_.begin(), loading_.end(), least), loading_.end());
      std::swap(bins_[feature], bins_[std::exchange(least, feature)]);
    }
    loading_.push_back(feature);
  }
  for (double& demand : demand_) demand *= kFading;
}

void ColumnCache::load(const Page& page, size_t first_row) {
  for (const size_t feature : loading_) {
    const PhaseTimer timer(Phase::kPartition);
    const BinColumn& column = page.columns[feature];
    if (column.stride == 0 || column.two_bytes) continue;
    const uint8_t* __restrict codes = column.bins.data();
    uint8_t* __restrict bins = static_cast<uint8_t*>(bins_[feature].get()) + first_row;
    std::array<uint8_t, kByteCells> by_code;
    for (size_t code = 0; code < kByteCells; ++code)
      by_code[code] = column.digit(code, data_.features[feature].bins());
    for (size_t row = 0, rows = page.rows, stride = column.stride; row < rows; ++row)
      bins[row] = by_code[codes[row * stride]];
  }
}

const BinColumn& ColumnCache::column(const Page& page, size_t first_row, size_t feature,
                                     BinColumn& view) const {
  const BinColumn& own = page.columns[feature];
  if (own.stride == 0 || own.two_bytes || !bins_[feature]) return own;
  view.bins = {bins_[feature], first_row, page.rows};
  return view;
}

}  // namespace fastboost
