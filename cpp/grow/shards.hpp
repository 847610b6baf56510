// Shares the rows among threads in equal runs, which each step of a round keeps to, so that a row's data
// stays in one core's cache.
#pragma once

#include <algorithm>

#include "base/types.hpp"

namespace fastboost {

class Shards {
 public:
  Shards(size_t rows, size_t threads)
      : rows_(rows),
        count_(std::clamp<size_t>(rows / kMinRows, 1, threads)),
        size_(round_up(ceil_div(rows, count_), 64)) {}

  [[nodiscard]] size_t rows() const { return rows_; }
  [[nodiscard]] size_t count() const { return count_; }

  [[nodiscard]] Range operator[](size_t shard) const {
    return {std::min(rows_, shard * size_), std::min(rows_, (shard + 1) * size_)};
  }

  // Calls visit(a range of at most `step` rows), in ascending order.
  template <class Visit>
  void for_tiles(size_t shard, size_t step, Visit visit) const {
    const Range own = (*this)[shard];
    for (size_t begin = own.begin; begin < own.end; begin += step)
      visit(Range{begin, std::min(own.end, begin + step)});
  }

 private:
  static constexpr size_t kMinRows = 4096;

  size_t rows_;
  size_t count_;
  size_t size_;
};

}  // namespace fastboost
