#include "kernels/cut_search.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace fastboost {
namespace {

// A float is at most `cut` exactly when it is at most this.
float float_at_most(double cut) {
  if (std::isinf(cut)) return static_cast<float>(cut);
  const auto nearest = static_cast<float>(std::clamp<double>(cut, -FLT_MAX, FLT_MAX));
  return nearest > cut ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

}  // namespace

CutSearch::CutSearch(const std::vector<double>& cuts)
    : depth_(bit_width(cuts.size())), floats_(size_t{1} << depth_), doubles_(size_t{1} << depth_) {
  for (size_t node = 1; node < doubles_.size(); ++node) {
    const int level = bit_width(node) - 1;
    const size_t rank = ((2 * (node - (size_t{1} << level)) + 1) << (depth_ - 1 - level)) - 1;
    doubles_[node] = rank < cuts.size() ? cuts[rank] : HUGE_VAL;
    floats_[node] = float_at_most(doubles_[node]);
  }
}

}  // namespace fastboost
