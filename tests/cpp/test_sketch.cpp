// The sketch's promise, after any sequence of merges and prunings.
#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "check.hpp"
#include "data/sketch.hpp"

namespace fastboost {
namespace {

using Points = std::vector<WeightedSketch::Point>;

int64_t weight_up_to(const Points& points, double value) {
  int64_t sum = 0;
  for (const auto& point : points) sum += point.value <= value ? point.weight : 0;
  return sum;
}

void check_ranks(const WeightedSketch& sketch, const Points& truth, double promised_share) {
  CHECK(sketch.weight() == weight_up_to(truth, 1e9));
  CHECK(static_cast<double>(sketch.error()) <= promised_share * static_cast<double>(sketch.weight()));
  for (int value = 0; value < 1000; value += 7) {
    const int64_t shortfall = weight_up_to(truth, value) - weight_up_to(sketch.points(), value);
    CHECK(shortfall >= 0 && shortfall <= sketch.error());
  }
}

void merge_and_prune(uint64_t seed) {
  Random random(seed, Purpose::kRowSample);
  Points all;
  std::vector<WeightedSketch> parts;
  for (size_t part = 0; part <= seed % 9; ++part) {
    Points own(1 + random.below(2000));
    const size_t spread = 1 + random.below(1000);
    for (auto& point : own)
      point = {static_cast<double>(random.below(spread)), int64_t{1} << random.below(14)};
    std::sort(own.begin(), own.end(), [](const auto& a, const auto& b) { return a.value < b.value; });
    parts.push_back(WeightedSketch::of_sorted(
        own.size(), thinning_step(weight_up_to(own, 1e9), 100),
        [&](size_t i) {
          return std::pair{own[i].weight, i + 1 == own.size() || own[i + 1].value > own[i].value};
        },
        [&](size_t i) { return own[i].value; }));
    all.insert(all.end(), own.begin(), own.end());
  }
  const WeightedSketch merged = WeightedSketch::merged(parts);
  check_ranks(merged, all, 1.0 / 100);
  CHECK(merged.pruned(20).points().size() <= 21);
  check_ranks(merged.pruned(20), all, 1.0 / 100 + 1.0 / 20);
}

}  // namespace
}  // namespace fastboost

int main() {
  for (uint64_t seed = 0; seed < 50; ++seed) fastboost::merge_and_prune(seed);
}
