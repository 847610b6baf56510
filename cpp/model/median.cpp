#include "model/median.hpp"

#include <numeric>

namespace fastboost {

Median::Median(const Ensemble& ensemble)
    : predictor_(ensemble, {0, ensemble.trees().size()}), weights_(ensemble.weights()) {
  require(ensemble.width() == 1, "a median needs trees of one output");
  for (const Tree& tree : ensemble.trees()) {
    roots_.push_back(values_.size());
    values_.insert(values_.end(), tree.values.begin(), tree.values.end());
  }
  const std::vector<double> by_node = values_;
  std::sort(values_.begin(), values_.end());
  for (const double value : by_node)
    ranks_.push_back(std::lower_bound(values_.begin(), values_.end(), value) - values_.begin());
}

void Median::find(const Input& input, size_t trees, double* medians, Team& team) const {
  const size_t all = roots_.size();
  require(trees > 0 && trees <= all, "the range of trees is out of bounds");
  const double half = std::accumulate(weights_.data(), weights_.data() + trees, 0.0) / 2;
  predictor_.for_blocks(input, team, [&](Range rows, Predictor::Scratch& scratch) {
    const size_t room = trees + kSlack / sizeof(uint32_t);
    uint32_t* ranks = scratch.caller.reserve(5 * room + rows.size() * all);
    uint32_t* order = ranks + room;
    uint32_t* places = order + room;
    NodeId* leaves = places + 3 * room;
    predictor_.find_block(input, rows, leaves, scratch);
    for (size_t row = rows.begin; row < rows.end; ++row, leaves += all) {
      for (size_t t = 0; t < trees; ++t) ranks[t] = ranks_[roots_[t] + leaves[t]];
      kernels().rank(ranks, trees, places);
      for (size_t t = 0; t < trees; ++t) order[places[t]] = t;
      size_t below = 0;
      double weight = 0;
      for (size_t i = 0; i + 1 < trees; ++i) below += (weight += weights_[order[i]]) < half ? 1 : 0;
      medians[row] = values_[ranks[order[below]]];
    }
  });
}

}  // namespace fastboost
