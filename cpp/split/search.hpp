// Finds the best split among a histogram's candidates, and states it in the terms of the model.
// Ties go to the lower feature, then to the lower bin, and then to sending missing values right.
#pragma once

#include <vector>

#include "split/categories.hpp"

namespace fastboost {

// Each thread needs its own.
class alignas(64) Search {
 public:
  Search(const Layout& data, const Candidates& candidates, const SplitRules& rules);

  // Improves on `best` with the `allowed` features of one group. Null allows all.
  void improve(const Criterion& criterion, SearchNodes nodes, const uint8_t* allowed, size_t group,
               Winner& best);

  // Also writes the left sums, by node and then by output.
  Split describe(const Criterion& criterion, SearchNodes nodes, Winner winner, Sums* left);

 private:
  [[nodiscard]] bool needs_order(const Slot& slot) const;
  [[nodiscard]] Split describe_numeric(const Criterion& criterion, SearchNodes nodes, const Slot& slot,
                                       const Winner& winner) const;

  const Layout& data_;
  const Candidates& candidates_;
  const SplitRules& rules_;
  std::vector<bool> uniform_;  // by group: whether one scan serves all its features
  CategorySearch categories_;
};

// Whether `a` wins over `b`.
inline bool beats(const Winner& a, const Winner& b) {
  return a.gain > b.gain || (a.gain == b.gain && a.rank < b.rank);
}

}  // namespace fastboost
