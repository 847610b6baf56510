// A mergeable summary of weighted values, for quantiles (after Chen and Guestrin, 2016, section 3.3).
//
// It lets a value stand for some smaller ones, whose weight it takes. Invariant: for any x, the true weight
// of the values up to x exceeds the sketch's by at least 0 and at most error(). Merging adds the errors, and
// a step of compression adds that step.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace fastboost {

// Says which of a run of ascending values are kept: the first to bring the weight up to a further step.
class Thinning {
 public:
  explicit Thinning(int64_t step) : step_(step), next_(step) {}

  // `weight` is that of all values so far, this one included.
  bool keeps(int64_t weight) {
    if (weight < next_) return false;
    next_ = weight + step_;
    return true;
  }

 private:
  int64_t step_;
  int64_t next_;
};

// The step at which at most `size` values are kept, besides the last.
inline int64_t thinning_step(int64_t weight, size_t size) {
  return weight / static_cast<int64_t>(size + 1) + 1;
}

class WeightedSketch {
 public:
  struct Point {
    double value;
    int64_t weight;
  };

  // Compresses `count` ascending items. item(i) gives {weight, whether the next has another value}, and
  // value(i) is called only for those that are kept.
  template <class Item, class Value>
  static WeightedSketch of_sorted(size_t count, int64_t step, Item item, Value value) {
    WeightedSketch sketch;
    sketch.error_ = step - 1;
    Thinning thinning(step);
    int64_t weight = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto [own, ends_run] = item(i);
      weight += own;
      if (ends_run && thinning.keeps(weight)) sketch.append(value(i), weight);
    }
    if (weight > sketch.weight_) sketch.append(value(count - 1), weight);
    return sketch;
  }

  static WeightedSketch merged(const std::vector<WeightedSketch>& sketches);

  // With at most `size` values, besides the largest.
  [[nodiscard]] WeightedSketch pruned(size_t size) const;

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }
  [[nodiscard]] int64_t weight() const { return weight_; }
  [[nodiscard]] int64_t error() const { return error_; }

 private:
  void append(double value, int64_t weight_so_far) {
    points_.push_back({value, weight_so_far - weight_});
    weight_ = weight_so_far;
  }

  std::vector<Point> points_;  // ascending, with repeats only after a merge
  int64_t weight_ = 0;
  int64_t error_ = 0;
};

}  // namespace fastboost
