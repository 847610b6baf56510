// A run of an ensemble's trees, compiled for prediction. It keeps no reference to the ensemble, and any
// number of threads may share it.
//
// Invariant: each output adds its trees in the ensemble's order, so a score does not depend on the batch,
// the threads or the path taken.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/team.hpp"
#include "model/row_reader.hpp"
#include "model/walker.hpp"

namespace fastboost {

class Predictor {
 public:
  // Scores lie at data[row * row_stride + output * output_stride].
  struct Scores {
    double* data;
    size_t row_stride;
    size_t output_stride;
  };
  // One thread's working memory, for any predictor.
  struct Scratch {
    Buffer<double> values;  // rows by slots
    Buffer<Word> keys;
    Buffer<Word> sparse_keys;
    std::optional<std::array<Word, 2>> absent;  // what they all hold, between uses
    Buffer<NodeId> leaves;
    Buffer<uint32_t> caller;  // for whoever calls for_blocks
    Buffer<uint8_t> bytes;
    Buffer<uint8_t> replayed;
    Buffer<double> scores;  // outputs by kReplayRows
  };

  Predictor(const Ensemble& ensemble, Range trees);

  [[nodiscard]] const RowReader& reader() const { return reader_; }
  [[nodiscard]] size_t width() const { return width_; }
  [[nodiscard]] size_t trees() const { return members_.size(); }

  // How many threads a batch is worth, at most.
  [[nodiscard]] size_t useful_threads(size_t rows) const;

  void add_scores(const Input& input, const Scores& scores, Team& team) const;
  // At most kReplayRows of an input that has been checked.
  void add_block(const Input& input, Range rows, const Scores& scores, Scratch& scratch) const;
  // One row, given by slot.
  void add_row(const double* values, double* scores, size_t stride, Scratch& scratch) const;

  // leaves[row * trees() + tree] is the node that a row ends in.
  void find_leaves(const Input& input, NodeId* leaves, Team& team) const;
  // The same for one block, whose first row is row 0 of `leaves`.
  void find_block(const Input& input, Range rows, NodeId* leaves, Scratch& scratch) const;

  // Checks the input, and runs use(a block of its rows, the thread's scratch) for all of them.
  template <class Use>
  void for_blocks(const Input& input, Team& team, const Use& use) const {
    reader_.check(input);
    std::vector<Scratch> scratches(team.size());
    team.for_each(ceil_div(row_count(input), kReplayRows), [&](size_t block, size_t thread) {
      use(tile(row_count(input), kReplayRows, block), scratches[thread]);
    });
  }

 private:
  struct Member {
    size_t output = 0;
    size_t width = 1;
    bool replayed = false;
    Replay form;
    size_t first_step = 0;
    size_t leaves = 0;  // or patterns
    size_t first_node = 0;
    size_t first_value = 0;  // by output, then by leaf in order of replay
  };

  void compile_replay(const Tree& tree, double weight, Member& member);
  // The node of each leaf number.
  std::vector<NodeId> compile_splits(const Tree& tree);
  const Word* keys_of(const double* values, size_t rows, Scratch& scratch) const;
  template <class Visit>
  void walk_sparse(const SparseRows& sparse, Range rows, Scratch& scratch, Visit visit) const;
  void add_tree(size_t tree, const NodeId* leaves, size_t rows, const Scores& scores) const;
  void add_leaves(const NodeId* leaves, double* scores, size_t stride) const;
  void blend_row(const double* values, double* scores, size_t stride) const;
  void load_block(const Input& input, Range rows, Scratch& scratch) const;
  void score_block(const Input& input, Range rows, Scratch& scratch) const;
  size_t replay_run(size_t first, size_t rows, Scratch& scratch) const;

  RowReader reader_;
  size_t width_;
  std::vector<Member> members_;
  std::vector<uint32_t> order_;  // of the members in a block: by output, where that keeps the invariant
  bool walks_blocks_ = false;
  size_t min_block_rows_;                         // fewer are walked one by one
  std::vector<std::pair<Tree, double>> blended_;  // with their weights: all the trees, if any blends
  Walker walker_;
  std::vector<ReplayStep> steps_;
  std::vector<NodeId> nodes_;   // by leaf in order of replay
  std::vector<double> values_;  // padded
};

}  // namespace fastboost
