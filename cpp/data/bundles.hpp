// Decides which features share a stored column, so that one histogram update serves them all.
//
// Exclusive features (Ke et al., 2017, section 4) are merged by bin offsets into a part, and small parts
// are joined as the digits of one byte. Features that are rarely outside their common bin go to per-row
// lists instead. Invariant: no choice made here changes a histogram.
#pragma once

#include <vector>

#include "data/binning.hpp"

namespace fastboost {

// A plain part is one feature, coded by its bin. In any other, code 0 means that every feature is in its
// common bin, and the other bins of each feature follow in order.
struct Part {
  std::vector<uint32_t> features;
  size_t codes = 1;
  bool plain = false;
  bool conflicts = false;  // some rows have two uncommon features, and the second goes to the row's list
};

// The code of a bundle has its parts' codes as digits, the first part's lowest.
struct Bundle {
  std::vector<Part> parts;
  size_t codes = 1;
  bool listed = false;  // held in the per-row lists rather than in a panel
};

struct BundleOptions {
  bool enabled = true;
  double max_conflict_rate = 0;
  size_t min_rows = 1;       // features that cannot give a child this many rows are left out
  bool from_sample = false;  // so any merged features may conflict in other rows
};

// One-byte bundles first, then two-byte ones, then the listed ones.
std::vector<Bundle> plan_bundles(const BinnedColumns& binned, const BundleOptions& options);

}  // namespace fastboost
