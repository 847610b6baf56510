// Nodes that share one split: usually one, or a whole level of a symmetric tree.
#pragma once

#include "kernels/newton.hpp"

namespace fastboost {

struct SearchNodes {
  const ScanNode* nodes = nullptr;
  size_t count = 0;

  [[nodiscard]] const ScanNode* begin() const { return nodes; }
  [[nodiscard]] const ScanNode* end() const { return nodes + count; }

  [[nodiscard]] int64_t rows() const {
    int64_t sum = 0;
    for (const ScanNode& node : *this) sum += node.total[0].count;
    return sum;
  }

  [[nodiscard]] int64_t rows_at(const Criterion& criterion, size_t position) const {
    int64_t sum = 0;
    for (const ScanNode& node : *this)
      sum += sums_at(node.left[0], node.packed, criterion.packing, position).count;
    return sum;
  }

  // By node and then by output.
  void read(const Criterion& criterion, size_t position, Sums* sums) const {
    for (const ScanNode& node : *this) {
      for (size_t output = 0; output < criterion.outputs; ++output) {
        *sums++ = sums_at(node.left[output], node.packed, criterion.packing, position);
      }
    }
  }
};

// What a scan of its own must beat, for candidates that all come before the best so far, or all after.
inline Winner bar(double gain, bool comes_first) { return {gain, comes_first ? UINT32_MAX : 0, 0}; }

}  // namespace fastboost
