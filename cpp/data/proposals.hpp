// Cuts at quantiles that are weighted anew for each tree.
//
// Each page of rows is sorted once, so that a proposal reads one page's weights at a time, from the cache.
// The pages' sketches are merged and pruned. Zero has a bin of its own, and stays out of the sketch.
#pragma once

#include <vector>

#include "data/binning.hpp"
#include "data/bundles.hpp"

namespace fastboost {

class Proposer {
 public:
  Proposer() = default;
  Proposer(const Column& column, size_t rows);

  // Apart from its largest value's, a bin holds at most 1.25 / (max_bins - 2) of the weight.
  [[nodiscard]] std::vector<double> cuts(const uint32_t* weights, size_t max_bins) const;

 private:
  static constexpr uint32_t kEndsRun = 1U << 31;

  Column column_;
  bool has_zero_ = false;
  std::vector<std::vector<uint32_t>> pages_;  // indices of stored values, ascending by value
};

// What the approximate method needs of a table, whose values it reads in place.
struct ProposalData {
  ProposalData(Table source, std::vector<size_t> category_levels, size_t most_bins,
               BundleOptions bundle_options, Team& team);

  Table table;
  std::vector<size_t> levels;
  size_t max_bins;
  BundleOptions bundling;
  std::vector<size_t> proposed;  // the numeric features with more values than bins
  std::vector<Proposer> proposers;
};

}  // namespace fastboost
