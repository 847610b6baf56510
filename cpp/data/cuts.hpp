// Chooses the cuts of a numeric feature. Bin b holds the values with cuts[b - 1] < value <= cuts[b].
#pragma once

#include <vector>

#include "data/values.hpp"

namespace fastboost {

// A threshold with low <= threshold < high: midway, or beyond all finite values next to an infinity.
double cut_between(double low, double high);

// At most max_bins - 1 ascending cuts. Every distinct value gets a bin while they fit. Otherwise wide gaps
// and repeated values are cut off first, and quantiles take the remaining bins. If the values are a sample,
// empty bins wait in the gaps and beyond both ends for whatever the sample missed.
std::vector<double> choose_cuts(const ValueCounts& found, size_t max_bins);

}  // namespace fastboost
