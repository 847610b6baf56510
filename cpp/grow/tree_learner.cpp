#include "grow/tree_learner.hpp"

#include "base/profile.hpp"

namespace fastboost {

TreeLearner::Worker::Worker(const TreeLearner& learner, std::unique_ptr<Team> own_team)
    : team(std::move(own_team)),
      place{team ? *team : learner.team_, learner.reducer_,
            Shards(learner.rows_, team ? 1 : learner.team_.size())},
      grower(learner.options_, learner.make_splitter_(learner.options_.rules, place), place) {}

TreeLearner::TreeLearner(TreeOptions options, size_t rows, MakeSplitter make_splitter, Team& team,
                         const Reducer& reducer)
    : options_(std::move(options)),
      rows_(rows),
      make_splitter_(std::move(make_splitter)),
      team_(team),
      reducer_(reducer),
      apart_(team.size()) {}

TreeLearner::Worker& TreeLearner::together() {
  if (!together_) together_ = std::make_unique<Worker>(*this, nullptr);
  return *together_;
}

// Threads that share a tree wait for each other at every split, which matters less the more rows there are.
bool TreeLearner::tree_per_thread(size_t trees) const {
  constexpr size_t kFewRows = 20'000;
  constexpr size_t kManyRows = 500'000;
  if (trees == 1 || team_.size() == 1 || reducer_.workers() > 1 || rows_ > kManyRows) return false;
  return rows_ <= kFewRows || 5 * round_up(trees, team_.size()) <= 6 * trees;
}

std::vector<Tree> TreeLearner::grow(const std::vector<GradientView>& views, size_t width, uint64_t seed,
                                    NodeId* leaves, size_t first) {
  std::vector<Tree> trees(views.size() / width);
  const auto grow_one = [&](Worker& worker, size_t t) {
    trees[t] = worker.grower.grow({views.data() + t * width, views.data() + (t + 1) * width},
                                  Random(seed, Purpose::kTree, first + t).next(), leaves + t * rows_);
  };
  if (!tree_per_thread(trees.size())) {
    for (size_t t = 0; t < trees.size(); ++t) grow_one(together(), t);
    return trees;
  }
  team_.for_each(trees.size(), [&](size_t t, size_t thread) {
    if (!apart_[thread]) {
      apart_[thread] =
          std::make_unique<Worker>(*this, std::make_unique<Team>(1, [this, thread] { team_.poll(thread); }));
    }
    grow_one(*apart_[thread], t);
  });
  return trees;
}

void TreeLearner::add_scores(const std::vector<const Tree*>& trees, double weight, const NodeId* leaves,
                             double* scores) {
  // Fewer scores stay in the cache of the thread that computes the next gradients from them.
  constexpr size_t kParallelScores = 200'000;
  std::vector<std::vector<double>> values;
  std::vector<const NodeId*> own_leaves;
  for (size_t t = 0; t < trees.size(); ++t) {
    for (size_t k = 0; k < trees[t]->width; ++k) {
      std::vector<double>& own = values.emplace_back(trees[t]->nodes.size());
      for (size_t id = 0; id < own.size(); ++id)
        own[id] = trees[t]->values[id * trees[t]->width + k] * weight;
      own_leaves.push_back(leaves + t * rows_);
    }
  }
  const Shards shards(rows_, team_.size());
  const auto add = [&](size_t shard, size_t) {
    const PhaseTimer timer(Phase::kScores);
    for (size_t k = 0; k < values.size(); ++k) {
      const double* __restrict value = values[k].data();
      const NodeId* __restrict leaf = own_leaves[k];
      double* __restrict score = scores + k * rows_;
      const Range rows = shards[shard];
#pragma GCC unroll 4
      for (size_t row = rows.begin; row < rows.end; ++row) score[row] += value[leaf[row]];
    }
  };
  team_.for_each(shards.count(), add, rows_ * values.size() >= kParallelScores);
}

}  // namespace fastboost
