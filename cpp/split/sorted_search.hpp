// Finds a node's best split along its sorted entries, through the same scan as a histogram's, and with the
// same order of ties. A threshold lies midway between two neighbouring values of the node.
#pragma once

#include <vector>

#include "data/sketch.hpp"
#include "data/sorted_columns.hpp"
#include "split/categories.hpp"

namespace fastboost {

// One node's entries for one feature.
struct SortedRun {
  const SortedFeature* feature = nullptr;
  const Row* rows = nullptr;
  const uint32_t* keys = nullptr;
  size_t count = 0;
};

// The best so far. Its split has no feature until one beats the gain that it starts with.
struct SortedBest {
  Split split;
  bool second_list = false;  // among the candidates that send missing values left
  std::vector<Sums> left;

  [[nodiscard]] bool follows(int32_t feature, bool in_second_list) const {
    return std::pair{feature, in_second_list} < std::pair{split.feature, second_list};
  }
};

// Each thread needs its own.
class alignas(64) SortedSearch {
 public:
  // With `max_bins`, only that many hessian-weighted quantiles of a node are tried.
  SortedSearch(const SplitRules& rules, size_t max_bins) : rules_(rules), max_bins_(max_bins) {}

  // `words` are the rows' statistics, in a precise encoding.
  void start(const Criterion& criterion, const Word* words, size_t width);

  void improve(const ScanNode& node, const SortedRun& run, SortedBest& best);

 private:
  void make_planes(size_t size);
  void gather(const SortedRun& run, Range entries, std::vector<Sums>& sums);
  void add_up(const SortedRun& run, Range entries, std::vector<Sums>& sums);
  void scan_entries(const SortedRun& run, Range entries, double next_value, Thinning* thinning,
                    SortedBest& best);
  void thin(size_t count, Thinning& thinning);
  template <class Threshold>
  void scan_planes(const SortedRun& run, size_t count, Threshold threshold, SortedBest& best);
  void improve_numeric(const SortedRun& run, SortedBest& best);
  void improve_categorical(const SortedRun& run, SortedBest& best);

  const SplitRules& rules_;
  size_t max_bins_;
  Criterion criterion_;
  const Word* words_ = nullptr;
  size_t width_ = 0;
  Buffer<Word> storage_;
  std::vector<Planes> planes_;
  ScanNode node_;
  std::vector<Sums> running_;  // these three are by output
  std::vector<Sums> missing_;
  std::vector<Sums> zeros_;
  CategorySearch categories_;
};

}  // namespace fastboost
