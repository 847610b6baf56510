#include "split/categories.hpp"

#include <cstring>
#include <numeric>

namespace fastboost {
namespace {

// Orders as the float does.
uint32_t order_key(float value) {
  uint32_t bits = 0;
  value += 0.0F;
  std::memcpy(&bits, &value, sizeof bits);
  return bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 1U << 31);
}

}  // namespace

bool CategorySearch::improve(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes,
                             const CategorySlot& slot, Winner& best) {
  if (partitioned(rules, slot.levels))
    return kernels().scan(criterion, arrange(criterion, rules, nodes, slot), best);
  if (!kernels().scan(criterion,
                      {nodes.nodes, nodes.count, {slot.offset, slot.offset + slot.count}, 0, nullptr}, best))
    return false;
  best.position -= slot.offset;
  return true;
}

// Categories that the nodes have not seen go the default way.
Split CategorySearch::describe(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes,
                               const CategorySlot& slot, const Winner& winner, Sums* left) {
  std::vector<uint8_t> goes_left(slot.count);
  if (partitioned(rules, slot.levels)) {
    SearchNodes{arrange(criterion, rules, nodes, slot).nodes, nodes.count}.read(criterion, winner.position,
                                                                                left);
    goes_left = prefix(winner.position);
  } else {
    count_rows(criterion, nodes, slot);
    nodes.read(criterion, slot.offset + winner.position, left);
    goes_left[winner.position] = 1;
  }
  int64_t rows_left = 0;
  for (size_t i = 0; i < nodes.count; ++i) rows_left += left[i * criterion.outputs].count;
  const bool saw_missing = slot.count > slot.levels && counts_[slot.levels] > 0;
  Split split{winner.gain,
              static_cast<int32_t>(slot.feature),
              0,
              saw_missing ? goes_left.back() != 0 : 2 * rows_left >= nodes.rows(),
              {}};
  split.categories.resize(slot.levels);
  size_t listed = 0;
  for (uint32_t bin = 0; bin < slot.levels; ++bin) {
    split.categories[listed] = bin;
    listed += static_cast<size_t>(counts_[bin] > 0) &
              static_cast<size_t>((goes_left[bin] != 0) != split.default_left);
  }
  split.categories.resize(listed);
  return split;
}

ScanJob CategorySearch::arrange(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes,
                                const Slot& slot) {
  count_rows(criterion, nodes, slot);
  pool_rare(criterion, rules, nodes, slot);
  if (items_ < 2) return {};
  order(criterion, rules);
  cumulate(criterion);
  return {nodes_.data(), nodes.count, {0, items_ - 1}, 0, nullptr};
}

void CategorySearch::count_rows(const Criterion& criterion, SearchNodes nodes, const Slot& slot) {
  bins_ = slot.count;
  int32_t* counts = counts_.reserve(bins_);
  std::fill_n(counts, bins_, 0);
  for (const ScanNode& node : nodes) {
    const uint32_t mask = node.packed ? (1U << criterion.packing.count_bits) - 1 : UINT32_MAX;
    const Word* words = node.left[0].plane[node.packed ? 0 : 2] + slot.offset;
    for (size_t bin = 0, bins = bins_; bin < bins; ++bin)
      counts[bin] += static_cast<int32_t>(words[bin] & mask);
  }
}

// Copies the items' sums into planes of our own.
void CategorySearch::pool_rare(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes,
                               const Slot& slot) {
  const size_t count = nodes.count;
  constexpr size_t kRun = 16;  // of many levels, most runs have no frequent one
  frequent_.resize(bins_);
  const auto least = static_cast<int32_t>(std::min<size_t>(rules.min_category_count, INT32_MAX));
  const int32_t* counts = counts_.data();
  size_t kept = 0;
  for (size_t first = 0; first < bins_; first += kRun) {
    int32_t all_rare = -1;
    for (size_t i = 0; i < kRun; ++i) all_rare &= counts[first + i] - least;
    for (size_t bin = first; all_rare >= 0 && bin < std::min(bins_, first + kRun); ++bin) {
      frequent_[kept] = bin;
      kept += counts[bin] >= least ? 1 : 0;
    }
  }
  frequent_.resize(kept);
  int64_t rare_rows = nodes.rows();
  for (const uint32_t bin : frequent_) rare_rows -= counts[bin];
  items_ = kept + (rare_rows > 0 ? 1 : 0);
  const size_t outputs = criterion.outputs;
  const size_t length = 2 * (kept + 1);  // the second half is room to reorder
  Word* next = words_.reserve(count * outputs * 3 * length);
  planes_.resize(count * outputs);
  nodes_.assign(nodes.begin(), nodes.end());
  for (size_t i = 0; i < count * outputs; ++i) {
    const ScanNode& node = nodes.nodes[i / outputs];
    nodes_[i / outputs].left = &planes_[i - i % outputs];
    for (size_t p = 0; p < (node.packed ? 1U : 3U); ++p, next += length) {
      const Word* from = node.left[i % outputs].plane[p] + slot.offset;
      Word rest = plane_word(node.total[i % outputs], node.packed, criterion.packing, p);
      for (size_t item = 0; item < kept; ++item) rest -= next[item] = from[frequent_[item]];
      next[kept] = rest;
      planes_[i].plane[p] = next;
    }
  }
}

// With several outputs, the one that differs most between the items decides.
void CategorySearch::order(const Criterion& criterion, const SplitRules& rules) {
  uint32_t* keys = keys_.reserve(items_);
  double widest = -1;
  for (size_t output = 0; output < criterion.outputs; ++output) {
    residuals_.assign(items_, 0);
    weights_.assign(items_, 0);
    Sums all;
    for (const ScanNode& node : nodes_) {
      const Sums& total = node.total[output];
      const double mean =
          static_cast<double>(total.gradient) / static_cast<double>(std::max<int64_t>(total.hessian, 1));
      for (size_t item = 0; item < items_; ++item) {
        const Sums sums = sums_at(node.left[output], node.packed, criterion.packing, item);
        residuals_[item] += static_cast<double>(sums.gradient) - mean * static_cast<double>(sums.hessian);
        weights_[item] += static_cast<double>(sums.hessian);
      }
      all = all + total;
    }
    const double prior =
        1e-9 + rules.category_smoothing * static_cast<double>(all.hessian) / static_cast<double>(all.count);
    for (size_t item = 0; item < items_; ++item) weights_[item] = residuals_[item] / (weights_[item] + prior);
    const double spread = criterion.outputs == 1
                              ? 0
                              : std::inner_product(weights_.begin(), weights_.end(), residuals_.begin(), 0.0);
    if (spread <= widest) continue;
    widest = spread;
    for (size_t item = 0; item < items_; ++item) keys[item] = order_key(static_cast<float>(weights_[item]));
  }
  kernels().rank(keys, items_, places_.reserve(3 * items_));
}

void CategorySearch::cumulate(const Criterion& criterion) {
  for (size_t i = 0; i < planes_.size(); ++i) {
    for (size_t p = 0; p < (nodes_[i / criterion.outputs].packed ? 1U : 3U); ++p) {
      Word* words = planes_[i].plane[p];
      Word* ordered = words + frequent_.size() + 1;
      for (size_t item = 0; item < items_; ++item) ordered[places_[item]] = words[item];
      kernels().cumulate(ordered, items_, words);
    }
  }
}

std::vector<uint8_t> CategorySearch::prefix(size_t position) const {
  const bool holds_rare = items_ > frequent_.size() && places_[items_ - 1] <= position;
  std::vector<uint8_t> held(bins_, holds_rare ? 1 : 0);
  for (size_t item = 0; item < frequent_.size(); ++item)
    held[frequent_[item]] = places_[item] <= position ? 1 : 0;
  return held;
}

}  // namespace fastboost
