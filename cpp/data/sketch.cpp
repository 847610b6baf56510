#include "data/sketch.hpp"

#include "base/sort.hpp"

namespace fastboost {

WeightedSketch WeightedSketch::merged(const std::vector<WeightedSketch>& sketches) {
  WeightedSketch all;
  for (const WeightedSketch& sketch : sketches) {
    all.points_.insert(all.points_.end(), sketch.points_.begin(), sketch.points_.end());
    all.weight_ += sketch.weight_;
    all.error_ += sketch.error_;
  }
  std::vector<Point> spare(all.points_.size());
  radix_sort(all.points_.data(), spare.size(), spare.data(),
             [](const Point& point) { return sort_key(point.value); });
  return all;
}

WeightedSketch WeightedSketch::pruned(size_t size) const {
  const auto item = [&](size_t i) {
    return std::pair{points_[i].weight, i + 1 == points_.size() || points_[i + 1].value != points_[i].value};
  };
  WeightedSketch fewer = of_sorted(points_.size(), thinning_step(weight_, size), item,
                                   [&](size_t i) { return points_[i].value; });
  fewer.error_ += error_;
  return fewer;
}

}  // namespace fastboost
