// Splits of a categorical feature: one category against the rest, or any partition. Ordering the categories
// by their mean gradient puts the best partition among the prefixes (Fisher, 1958), which the scan then takes
// as candidates like any others.
//
// The means are smoothed towards the node's own, and categories too rare to judge move as one.
#pragma once

#include <vector>

#include "split/candidates.hpp"
#include "split/nodes.hpp"
#include "split/rules.hpp"

namespace fastboost {

// The candidates of `slot` are the sums of each bin. A bin after the `levels` holds the missing values.
struct CategorySlot : Slot {
  size_t levels = 0;
};

inline bool partitioned(const SplitRules& rules, size_t levels) { return levels > rules.max_one_hot; }

class CategorySearch {
 public:
  // As the scan does, but the winner's position is counted from the slot's first.
  bool improve(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes,
               const CategorySlot& slot, Winner& best);

  // Also writes the left sums, by node and then by output.
  Split describe(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes,
                 const CategorySlot& slot, const Winner& winner, Sums* left);

 private:
  // The job that scans the prefixes. It stays valid until the next call.
  ScanJob arrange(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes, const Slot& slot);
  void count_rows(const Criterion& criterion, SearchNodes nodes, const Slot& slot);
  void pool_rare(const Criterion& criterion, const SplitRules& rules, SearchNodes nodes, const Slot& slot);
  void order(const Criterion& criterion, const SplitRules& rules);
  void cumulate(const Criterion& criterion);
  [[nodiscard]] std::vector<uint8_t> prefix(size_t position) const;

  size_t bins_ = 0;
  Buffer<int32_t> counts_;
  std::vector<uint32_t> frequent_;  // bins; item i is frequent_[i], and the last item is all the others
  size_t items_ = 0;
  std::vector<double> residuals_;
  std::vector<double> weights_;
  Buffer<uint32_t> keys_;
  Buffer<uint32_t> places_;  // of each item in the order
  Buffer<Word> words_;
  std::vector<Planes> planes_;
  std::vector<ScanNode> nodes_;
};

}  // namespace fastboost
