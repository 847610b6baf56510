#include "split/sorted_search.hpp"

#include <cmath>

#include "data/cuts.hpp"

namespace fastboost {
namespace {

constexpr double kNoValue = NAN;

double value_at(const SortedRun& run, size_t entry) {
  return run.feature->value(run.rows[entry], run.keys[entry]);
}

double threshold_below(double value, double next) {
  return std::isnan(next) ? HUGE_VAL : cut_between(value, next);
}

size_t first_with(const SortedRun& run, uint32_t key) {
  return run.keys[run.count - 1] < key ? run.count
                                       : std::lower_bound(run.keys, run.keys + run.count, key) - run.keys;
}

void add_at(const Planes& planes, size_t position, const Sums& sums) {
  planes.plane[0][position] += sums.gradient;
  planes.plane[1][position] += sums.hessian;
  planes.plane[2][position] += sums.count;
}

}  // namespace

void SortedSearch::start(const Criterion& criterion, const Word* words, size_t width) {
  criterion_ = criterion;
  words_ = words;
  width_ = width;
  make_planes(kSortedChunk);
}

void SortedSearch::make_planes(size_t size) {
  size = round_up(std::max(size, kSortedChunk), 8) + 8;
  Word* next = storage_.reserve(3 * size * criterion_.outputs);
  planes_.resize(criterion_.outputs);
  for (Planes& planes : planes_) {
    for (Word*& plane : planes.plane) plane = std::exchange(next, next + size);
  }
}

// At most kSortedChunk entries.
void SortedSearch::gather(const SortedRun& run, Range entries, std::vector<Sums>& sums) {
  for (size_t k = 0; k < criterion_.outputs; ++k) {
    kernels().gather_sums(
        {run.rows + entries.begin, run.keys + entries.begin, entries.size(), words_ + 2 * k, width_},
        criterion_.packing.count_bits, sums[k], planes_[k]);
  }
}

void SortedSearch::add_up(const SortedRun& run, Range entries, std::vector<Sums>& sums) {
  for (size_t begin = entries.begin; begin < entries.end; begin += kSortedChunk) {
    gather(run, {begin, std::min(entries.end, begin + kSortedChunk)}, sums);
  }
}

// threshold(position) gives a candidate's.
template <class Threshold>
void SortedSearch::scan_planes(const SortedRun& run, size_t count, Threshold threshold, SortedBest& best) {
  const auto feature = static_cast<int32_t>(run.feature->feature);
  const ScanJob job{&node_, 1, {0, count}, rules_.direction(feature), nullptr};
  const bool has_missing = missing_[0].count > 0;
  for (const bool missing_left : {false, true}) {
    if (missing_left && !has_missing) break;
    for (size_t k = 0; missing_left && k < criterion_.outputs; ++k) {
      for (size_t i = 0; i < count; ++i) add_at(planes_[k], i, missing_[k]);
    }
    Winner found = bar(best.split.gain, best.follows(feature, missing_left));
    if (!kernels().scan(criterion_, job, found)) continue;
    best.left.resize(criterion_.outputs);
    SearchNodes{&node_, 1}.read(criterion_, found.position, best.left.data());
    const bool default_left = has_missing ? missing_left : 2 * best.left[0].count >= node_.total[0].count;
    best.split = {found.gain, feature, threshold(found.position), default_left, {}};
    best.second_list = missing_left;
  }
}

void SortedSearch::thin(size_t count, Thinning& thinning) {
  for (size_t i = 0; i < count; ++i) {
    Word& rows = planes_[0].plane[2][i];
    int64_t weight = 0;
    for (const Planes& planes : planes_) weight += static_cast<int64_t>(planes.plane[1][i]);
    if (static_cast<int64_t>(rows) > 0 && !thinning.keeps(weight)) rows = kNoCandidate;
  }
}

// `next_value` is the node's first after these entries.
void SortedSearch::scan_entries(const SortedRun& run, Range entries, double next_value, Thinning* thinning,
                                SortedBest& best) {
  for (size_t begin = entries.begin; begin < entries.end; begin += kSortedChunk) {
    const size_t count = std::min(kSortedChunk, entries.end - begin);
    gather(run, {begin, begin + count}, running_);
    if (thinning != nullptr) thin(count, *thinning);
    // The key after the last entry belongs to another node.
    if (begin + count == entries.end) {
      for (size_t k = 0; k < criterion_.outputs; ++k) planes_[k].plane[2][count - 1] = running_[k].count;
    }
    const auto threshold = [&](size_t position) {
      const size_t entry = begin + position;
      return threshold_below(value_at(run, entry),
                             entry + 1 < entries.end ? value_at(run, entry + 1) : next_value);
    };
    scan_planes(run, count, threshold, best);
  }
}

void SortedSearch::improve_numeric(const SortedRun& run, SortedBest& best) {
  const SortedFeature& feature = *run.feature;
  const size_t present = first_with(run, feature.missing_key());
  add_up(run, {present, run.count}, missing_);
  if (static_cast<int64_t>(run.count) < node_.total[0].count) {
    add_up(run, {0, present}, running_);
    for (size_t k = 0; k < criterion_.outputs; ++k) {
      const Sums omitted = node_.total[k] - missing_[k] - std::exchange(running_[k], {});
      (feature.omits_zeros ? zeros_ : missing_)[k] = omitted;
    }
  }
  int64_t weight = 0;
  for (size_t k = 0; k < criterion_.outputs; ++k)
    weight += (node_.total[k] - missing_[k] - zeros_[k]).hessian;
  Thinning quantiles(thinning_step(weight, std::max<size_t>(max_bins_, 1) - 1));
  Thinning* thinning =
      max_bins_ > 0 && std::min<size_t>(present, feature.distinct) > max_bins_ ? &quantiles : nullptr;
  if (zeros_[0].count == 0) {
    scan_entries(run, {0, present}, kNoValue, thinning, best);
    return;
  }
  const size_t positive = first_with(run, feature.first_key + feature.negatives);
  scan_entries(run, {0, positive}, 0, thinning, best);
  for (size_t k = 0; k < criterion_.outputs; ++k) {
    running_[k] = running_[k] + zeros_[k];
    for (Word* plane : planes_[k].plane) plane[0] = 0;
    add_at(planes_[k], 0, running_[k]);
  }
  scan_planes(
      run, 1,
      [&](size_t) { return threshold_below(0, positive < present ? value_at(run, positive) : kNoValue); },
      best);
  scan_entries(run, {positive, present}, kNoValue, thinning, best);
}

void SortedSearch::improve_categorical(const SortedRun& run, SortedBest& best) {
  const SortedFeature& feature = *run.feature;
  const Slot slot{feature.feature, 0, static_cast<uint32_t>(feature.levels + 1), 0, false};
  make_planes(slot.count);
  for (size_t k = 0; k < criterion_.outputs; ++k) {
    for (Word* plane : planes_[k].plane) std::fill_n(plane, slot.count, 0);
    Sums missing = node_.total[k];
    for (size_t i = 0; i < run.count; ++i) {
      const Word* words = words_ + run.rows[i] * width_ + 2 * k;
      const Sums row{static_cast<int64_t>(words[1]),
                     static_cast<int64_t>(words[0] >> criterion_.packing.count_bits), 1};
      add_at(planes_[k], static_cast<size_t>(value_at(run, i)), row);
      missing = missing - row;
    }
    add_at(planes_[k], feature.levels, missing);
  }
  const SearchNodes nodes{&node_, 1};
  const CategorySlot own{slot, feature.levels};
  Winner found = bar(best.split.gain, best.follows(static_cast<int32_t>(feature.feature), false));
  if (!categories_.improve(criterion_, rules_, nodes, own, found)) return;
  best.left.resize(criterion_.outputs);
  best.split = categories_.describe(criterion_, rules_, nodes, own, found, best.left.data());
  best.second_list = false;
}

void SortedSearch::improve(const ScanNode& node, const SortedRun& run, SortedBest& best) {
  // One child lies wholly among the entries.
  if (static_cast<int64_t>(run.count) < criterion_.min_count) return;
  node_ = node;
  node_.left = planes_.data();
  if (run.feature->levels > 0) {
    improve_categorical(run, best);
    return;
  }
  for (std::vector<Sums>* sums : {&running_, &missing_, &zeros_}) sums->assign(criterion_.outputs, {});
  improve_numeric(run, best);
}

}  // namespace fastboost
