// Grows a round's trees: one after another on all threads, or, where there are enough, one on each thread.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "grow/grower.hpp"

namespace fastboost {

using MakeSplitter = std::function<std::unique_ptr<Splitter>(const SplitRules&, const Workplace&)>;

class TreeLearner {
 public:
  TreeLearner(TreeOptions options, size_t rows, MakeSplitter make_splitter, Team& team,
              const Reducer& reducer);

  [[nodiscard]] size_t rows() const { return rows_; }

  // Each tree takes the next `width` views, and writes the next rows() leaves. Its randomness comes from
  // the seed and its number, counted from `first`.
  std::vector<Tree> grow(const std::vector<GradientView>& views, size_t width, uint64_t seed, NodeId* leaves,
                         size_t first = 0);

  void route(const Tree& tree, NodeId* leaves) { together().grower.route(tree, leaves); }

  // scores[output * rows() + row] += weight * the value of the row's leaf, for the tree's outputs.
  void add_scores(const std::vector<const Tree*>& trees, double weight, const NodeId* leaves, double* scores);

 private:
  struct Worker {
    Worker(const TreeLearner& learner, std::unique_ptr<Team> own_team);
    std::unique_ptr<Team> team;  // null where it uses the learner's
    Workplace place;
    Grower grower;
  };

  Worker& together();
  [[nodiscard]] bool tree_per_thread(size_t trees) const;

  TreeOptions options_;
  size_t rows_;
  MakeSplitter make_splitter_;
  Team& team_;
  const Reducer& reducer_;
  std::unique_ptr<Worker> together_;
  std::vector<std::unique_ptr<Worker>> apart_;  // by thread
};

}  // namespace fastboost
