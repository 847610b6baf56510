// Ascending cuts, laid out for the search kernel.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "kernels/kernels.hpp"

namespace fastboost {

class CutSearch {
 public:
  explicit CutSearch(const std::vector<double>& cuts);

  // Writes the number of cuts below each value, or `missing` for NaN, and says whether there was a NaN.
  template <class Bin>
  bool find(const Values& values, size_t count, uint32_t missing, Bin* bins) const {
    return kernels().search(values, count, {floats_.data(), doubles_.data(), depth_}, missing, bins,
                            sizeof(Bin) == 2);
  }

 private:
  int depth_;
  Buffer<float> floats_;
  Buffer<double> doubles_;
};

}  // namespace fastboost
