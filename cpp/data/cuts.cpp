#include "data/cuts.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "kernels/kernels.hpp"

namespace fastboost {
namespace {

constexpr size_t kMinWindow = 16;  // distinct values that measure the local spacing
constexpr double kMinSpike = 8;    // rows
constexpr double kSpikeRatio = 16;

// Boundary i lies between values i and i + 1.
class CutChooser {
 public:
  CutChooser(const ValueCounts& found, size_t max_bins)
      : found_(found),
        values_(found.values),
        window_(std::max(kMinWindow, values_.size() / max_bins)),
        budget_(max_bins - 1),
        taken_(values_.size() - 1) {}

  std::vector<double> choose() && {
    const size_t budget = budget_;
    if (found_.sampled && budget >= kMinWindow) guard_ends();
    cut_gaps(budget / 8);
    isolate_repeats(budget / 2);
    cut_quantiles();
    std::sort(cuts_.begin(), cuts_.end());
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
    return std::move(cuts_);
  }

 private:
  void add(double cut) {
    if (std::isnan(cut) || cut == HUGE_VAL) return;
    cuts_.push_back(cut);
    --budget_;
  }

  // Midway between the boundary's values, or as near to that as `range` allows.
  void take(size_t boundary, Bounds range = {}) {
    if (boundary >= taken_.size() || taken_[boundary]) return;
    taken_[boundary] = true;
    add(std::clamp(cut_between(values_[boundary], values_[boundary + 1]), range.lower, range.upper));
  }

  void guard_ends() {
    const size_t last = values_.size() - 1;
    const size_t window = std::min(window_, last);
    add(values_[0] - (values_[window] - values_[0]));
    add(values_[last] + (values_[last] - values_[last - window]));
  }

  // The span of the denser of the two windows beside a boundary.
  [[nodiscard]] double local_span(size_t boundary) const {
    double span = HUGE_VAL;
    if (boundary >= window_) span = values_[boundary] - values_[boundary - window_];
    if (boundary + 1 + window_ < values_.size()) {
      span = std::min(span, values_[boundary + 1 + window_] - values_[boundary + 1]);
    }
    return span;
  }

  void cut_gaps(size_t allowance) {
    std::vector<std::pair<double, size_t>> gaps;
    for (size_t i = 0; i < taken_.size(); ++i) {
      const double gap = values_[i + 1] - values_[i];
      if (gap > local_span(i)) gaps.emplace_back(local_span(i) / gap, i);
    }
    std::sort(gaps.begin(), gaps.end());
    gaps.resize(std::min(gaps.size(), found_.sampled ? allowance / 2 : allowance));
    for (const auto& [narrowness, boundary] : gaps) {
      if (found_.sampled && narrowness > 0 && narrowness < 0.25) {
        taken_[boundary] = true;
        add(values_[boundary] + local_span(boundary));
        add(values_[boundary + 1] - local_span(boundary));
      } else {
        take(boundary);
      }
    }
  }

  // The level t at which the counts, each capped at t, fill `bins` bins of t rows.
  [[nodiscard]] double bin_weight(size_t bins) const {
    double level = HUGE_VAL;
    for (;;) {
      size_t light = 0;
      size_t heavy = 0;
      size_t largest = 0;
      for (const size_t count : found_.counts) {
        const bool capped = static_cast<double>(count) > level;
        light += capped ? 0 : count;
        heavy += capped ? 1 : 0;
        largest = std::max(largest, capped ? 0 : count);
      }
      if (heavy >= bins) return level;
      level = static_cast<double>(light) / static_cast<double>(bins - heavy);
      if (static_cast<double>(largest) <= level) return level;
    }
  }

  // Values that fill a bin alone, or that occur far more often than their like.
  void isolate_repeats(size_t allowance) {
    const double level = bin_weight(budget_ + 1);
    const double typical = level * static_cast<double>(budget_ + 1) / static_cast<double>(values_.size());
    const double least = std::min(level, std::max(kMinSpike, kSpikeRatio * typical));
    std::vector<size_t> repeats;
    for (size_t i = 0; i < values_.size(); ++i) {
      if (static_cast<double>(found_.counts[i]) > least) repeats.push_back(i);
    }
    std::stable_sort(repeats.begin(), repeats.end(),
                     [&](size_t a, size_t b) { return found_.counts[a] > found_.counts[b]; });
    const size_t kept = budget_ - std::min(budget_, allowance);
    for (const size_t i : repeats) {
      if (budget_ < kept + 2) break;
      // Values that the sample missed must stay out, but the value itself rounded to float32 must not.
      const double margin =
          found_.sampled && std::isfinite(values_[i]) ? std::abs(values_[i]) * FLT_EPSILON + DBL_MIN : 0;
      const Bounds near = margin > 0 ? Bounds{values_[i] - margin, values_[i] + margin} : Bounds{};
      take(i - 1, near);
      take(i, near);
    }
    cap_ = level;
  }

  // Equal steps in weight. A value that already has a bin to itself weighs nothing.
  void cut_quantiles() {
    const auto weight = [&](size_t i) {
      const bool alone = (i == 0 || taken_[i - 1]) && (i == taken_.size() || taken_[i]);
      return alone ? 0 : std::min(static_cast<double>(found_.counts[i]), cap_);
    };
    double remaining = 0;
    for (size_t i = 0; i < values_.size(); ++i) remaining += weight(i);
    double open = 0;
    double next = weight(0);
    for (size_t i = 0; i < taken_.size() && budget_ > 0; ++i) {
      open += next;
      next = weight(i + 1);
      if ((open + next / 2) * static_cast<double>(budget_ + 1) >= remaining) take(i);
      if (taken_[i]) remaining -= std::exchange(open, 0);
    }
  }

  const ValueCounts& found_;
  const std::vector<double>& values_;
  size_t window_;
  size_t budget_;
  double cap_ = 0;
  std::vector<bool> taken_;
  std::vector<double> cuts_;
};

}  // namespace

double cut_between(double low, double high) {
  if (high == HUGE_VAL) return DBL_MAX;
  if (low == -HUGE_VAL) return high > -DBL_MAX ? -DBL_MAX : low;
  const double middle = low / 2 + high / 2;
  return low <= middle && middle < high ? middle : low;
}

std::vector<double> choose_cuts(const ValueCounts& found, size_t max_bins) {
  if (found.values.size() > max_bins) return CutChooser(found, max_bins).choose();
  std::vector<double> cuts;
  for (size_t i = 1; i < found.values.size(); ++i)
    cuts.push_back(cut_between(found.values[i - 1], found.values[i]));
  return cuts;
}

}  // namespace fastboost
