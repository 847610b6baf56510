#include "model/predictor.hpp"

#include <array>
#include <numeric>

#include "base/sort.hpp"
#include "model/blend.hpp"
#include "model/levels.hpp"

namespace fastboost {
namespace {

constexpr size_t kMaxReplayLeaves = 256;
constexpr size_t kMaxTableBytes = size_t{256} << 20;
constexpr size_t kRun = 16;  // trees whose leaves are added in one pass

}  // namespace

Predictor::Predictor(const Ensemble& ensemble, Range trees)
    : reader_(ensemble, trees, kMaxReplayLeaves, kMaxTableBytes),
      width_(ensemble.width()),
      walker_(ensemble, trees, reader_.slots()) {
  for (size_t t = trees.begin; t < trees.end; ++t) {
    const Tree& tree = ensemble.trees()[t];
    members_.push_back(
        {ensemble.outputs()[t], tree.width, reader_.has_bytes()[t - trees.begin], {}, 0, 0, 0, 0});
    if (members_.back().replayed) compile_replay(tree, ensemble.weights()[t], members_.back());
    walks_blocks_ |= !members_.back().replayed;
  }
  values_.resize(values_.size() + kSlack / sizeof(double));
  // In nanoseconds, roughly: what a block costs however few its rows, and what a walked row costs.
  min_block_rows_ = 2 + (steps_.size() / 2 + 8 * trees.size() + 30 * reader_.used().size()) /
                            (1 + 11 * trees.size() + reader_.used().size());
  const Tree* all = ensemble.trees().data();
  if (std::any_of(all + trees.begin, all + trees.end, blends)) {
    for (size_t t = trees.begin; t < trees.end; ++t) blended_.emplace_back(all[t], ensemble.weights()[t]);
    min_block_rows_ = SIZE_MAX;
  }
  order_.resize(members_.size());
  std::iota(order_.begin(), order_.end(), 0);
  if (std::all_of(members_.begin(), members_.end(), [](const Member& member) { return member.width == 1; })) {
    std::stable_sort(order_.begin(), order_.end(),
                     [&](uint32_t a, uint32_t b) { return members_[a].output < members_[b].output; });
  }
}

// A left child keeps its parent's leaf number, and a right child takes the next.
std::vector<NodeId> Predictor::compile_splits(const Tree& tree) {
  std::vector<NodeId> leaves(tree.leaves());
  std::vector<size_t> numbers(tree.nodes.size());
  size_t next = 1;
  for (size_t id = 0; id < tree.nodes.size(); ++id) {
    const Node& node = tree.nodes[id];
    if (node.is_leaf()) {
      leaves[numbers[id]] = id;
      continue;
    }
    ReplayStep step = reader_.place(tree, node);
    step.leaf = repeat_byte(numbers[node.left] = numbers[id]);
    numbers[node.left + 1] = next++;
    steps_.push_back(step);
  }
  return leaves;
}

void Predictor::compile_replay(const Tree& tree, double weight, Member& member) {
  member.first_step = steps_.size();
  const std::vector<const Node*> levels = level_splits(tree);
  std::vector<NodeId> leaves;
  if (levels.empty()) {
    leaves = compile_splits(tree);
  } else {
    for (const Node* node : levels) steps_.push_back(reader_.place(tree, *node));
    for (size_t pattern = 0; pattern < size_t{1} << levels.size(); ++pattern) {
      leaves.push_back(leaf_of_pattern(tree, levels.size(), pattern));
    }
  }
  member.form = {steps_.size() - member.first_step, !levels.empty(), !tree.categories.empty()};
  member.leaves = leaves.size();
  member.first_node = nodes_.size();
  nodes_.insert(nodes_.end(), leaves.begin(), leaves.end());
  member.first_value = values_.size();
  for (size_t k = 0; k < tree.width; ++k) {
    for (const NodeId leaf : leaves) values_.push_back(tree.values[leaf * tree.width + k] * weight);
  }
}

size_t Predictor::useful_threads(size_t rows) const {
  // Starting a thread costs about as much as replaying this many splits.
  constexpr size_t kSplitsPerThread = 20'000'000;
  const size_t walked = walks_blocks_ ? 4096 * trees() : 0;
  return 1 + rows * (steps_.size() + 32 * trees() + 128 * reader_.used().size() + walked) / kSplitsPerThread;
}

const Word* Predictor::keys_of(const double* values, size_t rows, Scratch& scratch) const {
  const size_t count = rows * reader_.used().size();
  kernels().to_keys(values, count, scratch.keys.reserve(2 * count));
  return scratch.keys.data();
}

void Predictor::blend_row(const double* values, double* scores, size_t stride) const {
  for (size_t t = 0; t < trees(); ++t) {
    const Tree& tree = blended_[t].first;
    for_blended_leaves(
        tree, [&](size_t feature) { return values[reader_.slots()[feature]]; },
        [&](NodeId leaf, double share) {
          for (size_t k = 0; k < tree.width; ++k) {
            scores[(members_[t].output + k) * stride] +=
                share * blended_[t].second * tree.values[leaf * tree.width + k];
          }
        });
  }
}

void Predictor::add_row(const double* values, double* scores, size_t stride, Scratch& scratch) const {
  if (!blended_.empty()) {
    blend_row(values, scores, stride);
    return;
  }
  NodeId* leaves = scratch.leaves.reserve(trees());
  walker_.walk_trees(keys_of(values, 1, scratch), leaves);
  add_leaves(leaves, scores, stride);
}

// Calls visit(row, the leaves that it reaches). Only its stored entries are written and put back, so a row
// costs nothing for the features that it lacks.
template <class Visit>
void Predictor::walk_sparse(const SparseRows& sparse, Range rows, Scratch& scratch, Visit visit) const {
  // A few trees alone would leave each step waiting for the one before, so then several rows go together.
  constexpr size_t kWalks = 32;
  constexpr size_t kCachedKeys = 65536;
  const size_t stride = 2 * reader_.used().size();
  const size_t most = std::min({rows.size(), kWalks, kCachedKeys / (stride + 1)});
  const size_t together = most > trees() ? most : 1;
  std::array<Word, 2> absent{};
  write_keys(sparse.absent, absent.data());
  if (std::exchange(scratch.absent, {}) != absent || scratch.sparse_keys.size() < together * stride) {
    scratch.sparse_keys = Buffer<Word>(together * stride);
    for (size_t i = 0; i < together * stride; i += 2) std::copy_n(absent.data(), 2, &scratch.sparse_keys[i]);
  }
  Word* keys = scratch.sparse_keys.data();
  NodeId* leaves = scratch.leaves.reserve(together * trees());
  for (size_t begin = rows.begin; begin < rows.end; begin += together) {
    const Range some{begin, std::min(rows.end, begin + together)};
    reader_.for_entries(sparse, some, [&](size_t row, size_t slot, double value) {
      write_keys(value, keys + row * stride + 2 * slot);
    });
    if (together == 1) walker_.walk_trees(keys, leaves);
    for (size_t t = 0; together > 1 && t < trees(); ++t) {
      std::array<NodeId, kWalks> found;
      walker_.walk_rows(keys, stride, some.size(), t, found.data());
      for (size_t row = 0; row < some.size(); ++row) leaves[row * trees() + t] = found[row];
    }
    for (size_t row = 0; row < some.size(); ++row) visit(begin + row, leaves + row * trees());
    reader_.for_entries(sparse, some, [&](size_t row, size_t slot, double) {
      std::copy_n(absent.data(), 2, keys + row * stride + 2 * slot);
    });
  }
  scratch.absent = absent;
}

inline void Predictor::add_tree(size_t tree, const NodeId* leaves, size_t rows, const Scores& scores) const {
  const Member& member = members_[tree];
  for (size_t row = 0; row < rows; ++row) {
    const double* values = walker_.values(tree, leaves[row]);
    double* to = scores.data + row * scores.row_stride + member.output * scores.output_stride;
    for (size_t k = 0; k < member.width; ++k) to[k * scores.output_stride] += values[k];
  }
}

void Predictor::add_leaves(const NodeId* leaves, double* scores, size_t stride) const {
  if (width_ == 1) {
    *scores = walker_.add_values(leaves, *scores);
    return;
  }
  for (size_t t = 0; t < trees(); ++t) add_tree(t, leaves + t, 1, {scores, 0, stride});
}

// Replays the trees from order_[first] on that add to the same outputs, and returns how many.
size_t Predictor::replay_run(size_t first, size_t rows, Scratch& scratch) const {
  const Member& lead = members_[order_[first]];
  size_t count = 0;
  size_t most_leaves = 0;
  for (; count < kRun && first + count < trees(); ++count) {
    const Member& member = members_[order_[first + count]];
    if (!member.replayed || member.output != lead.output || member.width != lead.width) break;
    most_leaves = std::max(most_leaves, member.leaves);
  }
  for (size_t i = 0; i < count;) {
    const Member& member = members_[order_[first + i]];
    Replay form = member.form;
    for (; i + form.trees < count; ++form.trees) {
      const Member& next = members_[order_[first + i + form.trees]];
      if (next.first_step != member.first_step + form.trees * form.steps || next.form.steps != form.steps ||
          next.form.by_level != form.by_level)
        break;
      form.masked |= next.form.masked;
    }
    kernels().replay(steps_.data() + member.first_step, form, scratch.bytes.data(), rows,
                     &scratch.replayed[i * kReplayRows]);
    i += form.trees;
  }
  std::array<const double*, kRun> values;
  for (size_t k = 0; k < lead.width; ++k) {
    for (size_t i = 0; i < count; ++i) {
      const Member& member = members_[order_[first + i]];
      values[i] = &values_[member.first_value + k * member.leaves];
    }
    kernels().add_leaves({values.data(), count, most_leaves}, scratch.replayed.data(), rows,
                         &scratch.scores[(lead.output + k) * kReplayRows]);
  }
  return count;
}

void Predictor::load_block(const Input& input, Range rows, Scratch& scratch) const {
  const size_t used = reader_.used().size();
  scratch.replayed.reserve(kRun * kReplayRows);
  reader_.load_bytes(input, rows, scratch.bytes.reserve(reader_.block_bytes()));
  if (walks_blocks_) {
    reader_.load_values(input, rows, scratch.values.reserve(rows.size() * used));
    keys_of(scratch.values.data(), rows.size(), scratch);
  }
}

void Predictor::score_block(const Input& input, Range rows, Scratch& scratch) const {
  load_block(input, rows, scratch);
  for (size_t i = 0; i < trees();) {
    const Member& member = members_[order_[i]];
    if (member.replayed) {
      i += replay_run(i, rows.size(), scratch);
      continue;
    }
    walker_.walk_rows(scratch.keys.data(), 2 * reader_.used().size(), rows.size(), order_[i],
                      scratch.leaves.reserve(kReplayRows));
    add_tree(order_[i], scratch.leaves.data(), rows.size(), {scratch.scores.data(), 1, kReplayRows});
    ++i;
  }
}

void Predictor::add_block(const Input& input, Range rows, const Scores& scores, Scratch& scratch) const {
  const auto* sparse = std::get_if<SparseRows>(&input);
  if (sparse != nullptr && blended_.empty() && (walks_blocks_ || rows.size() < min_block_rows_)) {
    return walk_sparse(*sparse, rows, scratch, [&](size_t row, const NodeId* leaves) {
      add_leaves(leaves, scores.data + row * scores.row_stride, scores.output_stride);
    });
  }
  if (rows.size() < min_block_rows_) {
    double* values = scratch.values.reserve(reader_.used().size());
    for (size_t row = rows.begin; row < rows.end; ++row) {
      reader_.load_values(input, {row, row + 1}, values);
      add_row(values, scores.data + row * scores.row_stride, scores.output_stride, scratch);
    }
    return;
  }
  double* sums = scratch.scores.reserve(width_ * kReplayRows);
  const auto for_scores = [&](auto copy) {
    for (size_t k = 0; k < width_; ++k) {
      double* own = scores.data + rows.begin * scores.row_stride + k * scores.output_stride;
      for (size_t i = 0; i < rows.size(); ++i) copy(own[i * scores.row_stride], sums[k * kReplayRows + i]);
    }
  };
  for_scores([](const double& score, double& sum) { sum = score; });
  score_block(input, rows, scratch);
  for_scores([](double& score, const double& sum) { score = sum; });
}

void Predictor::add_scores(const Input& input, const Scores& scores, Team& team) const {
  for_blocks(input, team, [&](Range rows, Scratch& scratch) { add_block(input, rows, scores, scratch); });
}

void Predictor::find_block(const Input& input, Range rows, NodeId* leaves, Scratch& scratch) const {
  if (const auto* sparse = std::get_if<SparseRows>(&input); sparse != nullptr && walks_blocks_) {
    return walk_sparse(*sparse, rows, scratch, [&](size_t row, const NodeId* found) {
      for (size_t t = 0; t < trees(); ++t)
        leaves[(row - rows.begin) * trees() + t] = found[t] - walker_.root(t);
    });
  }
  load_block(input, rows, scratch);
  for (size_t first = 0; first < trees(); first += kRun) {
    const size_t count = std::min(kRun, trees() - first);
    NodeId* found = scratch.leaves.reserve(kRun * kReplayRows);
    for (size_t t = first; t < first + count; ++t) {
      const Member& member = members_[t];
      NodeId* own = found + (t - first) * kReplayRows;
      if (member.replayed) {
        const uint8_t* numbers = scratch.replayed.data();
        kernels().replay(steps_.data() + member.first_step, member.form, scratch.bytes.data(), rows.size(),
                         scratch.replayed.data());
        for (size_t row = 0; row < rows.size(); ++row) own[row] = nodes_[member.first_node + numbers[row]];
      } else {
        walker_.walk_rows(scratch.keys.data(), 2 * reader_.used().size(), rows.size(), t, own);
        for (size_t row = 0; row < rows.size(); ++row) own[row] -= walker_.root(t);
      }
    }
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t i = 0; i < count; ++i) leaves[row * trees() + first + i] = found[i * kReplayRows + row];
    }
  }
}

void Predictor::find_leaves(const Input& input, NodeId* leaves, Team& team) const {
  for_blocks(input, team, [&](Range rows, Scratch& scratch) {
    find_block(input, rows, leaves + rows.begin * trees(), scratch);
  });
}

}  // namespace fastboost
