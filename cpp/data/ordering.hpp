// Sorts a stretch of a column.
#pragma once

#include <cmath>
#include <vector>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "base/sort.hpp"

namespace fastboost {

// Indices count the column's stored values. It keeps its memory from one stretch to the next.
struct Ordering {
  struct Item {
    uint64_t key;
    uint32_t index;
  };
  std::vector<Item> sorted;  // those that are neither zero nor missing; equal values stay in order
  std::vector<uint32_t> missing;
  Buffer<Item> spare;

  void sort(const Column& column, Range indices) {
    sorted.clear();
    missing.clear();
    sorted.reserve(indices.size());
    for (auto index = static_cast<uint32_t>(indices.begin); index < indices.end; ++index) {
      const double value = column.values[index];
      if (std::isnan(value)) {
        missing.push_back(index);
      } else if (value != 0) {
        sorted.push_back({sort_key(value), index});
      }
    }
    radix_sort(sorted.data(), sorted.size(), spare.reserve(sorted.capacity()),
               [](const Item& item) { return item.key; });
  }
};

}  // namespace fastboost
