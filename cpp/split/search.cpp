#include "split/search.hpp"

#include <cmath>

namespace fastboost {

Search::Search(const Layout& data, const Candidates& candidates, const SplitRules& rules)
    : data_(data), candidates_(candidates), rules_(rules) {
  for (const Group& group : candidates.groups()) {
    const Slot* slots = candidates.slots().data();
    uniform_.push_back(std::none_of(
        slots + group.slots.begin, slots + group.slots.end,
        [&](const Slot& slot) { return needs_order(slot) || rules.direction(slot.feature) != 0; }));
  }
}

bool Search::needs_order(const Slot& slot) const {
  return !slot.simple && data_.features[slot.feature].categorical &&
         partitioned(rules_, data_.features[slot.feature].value_bins);
}

void Search::improve(const Criterion& criterion, SearchNodes nodes, const uint8_t* allowed, size_t group,
                     Winner& best) {
  const Group& own = candidates_.groups()[group];
  ScanJob run{nodes.nodes, nodes.count, own.positions, 0, candidates_.ranks()};
  if (uniform_[group] && allowed == nullptr) {
    kernels().scan(criterion, run, best);
    return;
  }
  // Neighbours that are scanned alike are scanned together.
  run.candidates = {};
  size_t follows = SIZE_MAX;
  for (size_t i = own.slots.begin; i < own.slots.end; ++i) {
    const Slot& slot = candidates_.slots()[i];
    if (allowed != nullptr && allowed[slot.feature] == 0) continue;
    if (needs_order(slot)) {
      Winner found = bar(best.gain, candidates_.ranks()[slot.offset] < best.rank);
      if (categories_.improve(criterion, rules_, nodes, {slot, data_.features[slot.feature].value_bins},
                              found)) {
        best = {found.gain, candidates_.ranks()[slot.offset + found.position], slot.offset + found.position};
      }
      continue;
    }
    if (i != follows || rules_.direction(slot.feature) != run.direction) {
      kernels().scan(criterion, run, best);
      run.candidates.begin = slot.offset;
      run.direction = rules_.direction(slot.feature);
    }
    run.candidates.end = slot.offset + slot.count;
    follows = i + 1;
  }
  kernels().scan(criterion, run, best);
}

Split Search::describe(const Criterion& criterion, SearchNodes nodes, Winner winner, Sums* left) {
  const Slot& slot = candidates_.slot_at(winner.position);
  const Feature& feature = data_.features[slot.feature];
  if (feature.categorical) {
    winner.position -= slot.offset;
    return categories_.describe(criterion, rules_, nodes, {slot, feature.value_bins}, winner, left);
  }
  nodes.read(criterion, winner.position, left);
  return describe_numeric(criterion, nodes, slot, winner);
}

// Where the nodes have no rows in the next bins, the threshold goes to the middle of that gap.
Split Search::describe_numeric(const Criterion& criterion, SearchNodes nodes, const Slot& slot,
                               const Winner& winner) const {
  const size_t position = winner.position;
  const Feature& feature = data_.features[slot.feature];
  const size_t values = feature.value_bins;
  const bool missing_left = position - slot.offset >= values;
  const size_t first = position - slot.offset - (missing_left ? values : 0);
  const int64_t left = nodes.rows_at(criterion, position);
  const int64_t total = nodes.rows();
  const int64_t present = feature.has_missing ? nodes.rows_at(criterion, slot.offset + values - 1) : total;
  Split split{winner.gain,
              static_cast<int32_t>(slot.feature),
              HUGE_VAL,
              present == total ? 2 * left >= total : missing_left,
              {}};
  if (!missing_left && left == present) return split;
  size_t last = first;
  while (last + 2 < values && nodes.rows_at(criterion, position + last + 1 - first) == left) ++last;
  split.threshold = feature.cuts[(first + last) / 2];
  return split;
}

}  // namespace fastboost
