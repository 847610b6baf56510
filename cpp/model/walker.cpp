#include "model/walker.hpp"

#include <array>

#include "base/errors.hpp"
#include "base/sort.hpp"

namespace fastboost {

Walker::Step Walker::categorical_step(const Tree& tree, const Node& node) {
  const uint32_t* listed = &tree.categories[node.first_category];
  const uint32_t codes = listed[node.categories - 1] + 1;
  const size_t start = sides_.size();
  if (codes > kCodesPerListed * (node.categories + 8)) {
    sides_.insert(sides_.end(), {kCategorical | node.categories, node.default_left});
    sides_.insert(sides_.end(), listed, listed + node.categories);
    return {start, kCategorical, 0};
  }
  sides_.resize(start + 2 + codes / 32, node.default_left != 0 ? 0 : UINT32_MAX);
  sides_[start] = codes;
  for (size_t i = 0; i < node.categories; ++i) sides_[start + 1 + listed[i] / 32] ^= 1U << listed[i] % 32;
  return {start, kCategorical, 0};
}

Walker::Walker(const Ensemble& ensemble, Range trees, const std::vector<uint32_t>& slots) {
  size_t nodes = 0;
  size_t values = 0;
  for (size_t t = trees.begin; t < trees.end; ++t) {
    const Tree& tree = ensemble.trees()[t];
    roots_.push_back(std::exchange(nodes, nodes + tree.nodes.size()));
    trees_.push_back({tree.width, std::exchange(values, values + tree.values.size())});
  }
  require(nodes <= UINT32_MAX, "the model has more than 2^32 nodes");
  steps_ = Buffer<Step>(nodes);
  values_ = Buffer<double>(values);
  for (size_t t = 0; t < trees.size(); ++t) {
    const Tree& tree = ensemble.trees()[trees.begin + t];
    std::transform(tree.values.begin(), tree.values.end(), &values_[trees_[t].first_value],
                   [weight = ensemble.weights()[trees.begin + t]](double value) { return value * weight; });
    uint32_t at = roots_[t];
    for (const Node& node : tree.nodes) {
      Step step{UINT64_MAX, 0, at};
      if (!node.is_leaf()) {
        step = node.categories > 0 ? categorical_step(tree, node)
                                   : Step{sort_key(node.threshold), node.default_left != 0 ? 0U : 1U, 0};
        step.key += 2 * slots[node.feature];
        step.left = roots_[t] + node.left;
      }
      steps_[at++] = step;
    }
  }
}

template <bool Categorical>
inline uint32_t Walker::advance(uint32_t at, const Word* row) const {
  const Step& step = steps_[at];
  if (Categorical && step.key >= kCategorical) {
    const double value = key_value(row[step.key - kCategorical]);
    const uint32_t* sides = &sides_[step.threshold];
    if (sides[0] >= kCategorical) {
      return step.left +
             (Test{0, sides[1] != 0, sides + 2, sides[0] - kCategorical}.goes_left(value) ? 0 : 1);
    }
    const uint32_t code = value >= 0 && value < sides[0] ? static_cast<uint32_t>(value) : sides[0];
    return step.left + (sides[1 + code / 32] >> code % 32 & 1);
  }
  return step.left + (row[step.key] > step.threshold ? 1 : 0);
}

template <class RowOf, class RootOf>
void Walker::walk(size_t count, RowOf row_of, RootOf root_of, NodeId* leaves) const {
  // Walks that have ended drop out of the list, so a deep path does not hold up the shallow ones.
  constexpr size_t kTogether = 128;
  struct Walk {
    uint32_t at;
    uint32_t index;
  };
  std::array<Walk, kTogether> walks;
  std::array<uint32_t, kTogether> goes_on;
  const auto finish = [&](auto categorical, size_t size) {
    for (size_t passes = 2; size > 0; passes += passes < 8 ? 1 : 0) {
      // Dropping is a pass of its own, so that no step waits behind a store whose place is not yet known.
      for (size_t pass = 0; pass < passes; ++pass) {
        for (size_t i = 0; i < size; ++i) {
          walks[i].at = advance<categorical()>(walks[i].at, row_of(walks[i].index));
          __builtin_prefetch(&steps_[walks[i].at]);  // a large forest outgrows every cache
        }
      }
      for (size_t i = 0; i < size; ++i) goes_on[i] = steps_[walks[i].at].left != walks[i].at ? 1 : 0;
      size_t kept = 0;
      for (size_t i = 0; i < size; ++i) {
        const Walk walk = walks[i];
        leaves[walk.index] = walk.at;
        walks[kept] = walk;
        kept += goes_on[i];
      }
      size = kept;
    }
  };
  for (size_t begin = 0; begin < count; begin += kTogether) {
    const size_t size = std::min(kTogether, count - begin);
    for (size_t i = 0; i < size; ++i) walks[i] = {root_of(begin + i), static_cast<uint32_t>(begin + i)};
    if (sides_.empty()) {
      finish(std::false_type{}, size);
    } else {
      finish(std::true_type{}, size);
    }
  }
}

// Small trees differ little in depth, so a few of them at a time are walked in registers until all have
// ended.
template <bool Categorical>
void Walker::walk_groups(const Word* row, NodeId* leaves) const {
  constexpr size_t kTogether = 8;
  const size_t last = roots_.size() - kTogether;
  for (size_t first = 0; first < roots_.size(); first += kTogether) {
    const size_t begin = std::min(first, last);
    std::array<uint32_t, kTogether> at;
    for (size_t i = 0; i < kTogether; ++i) at[i] = roots_[begin + i];
    for (uint32_t moving = 1; moving != 0;) {
      moving = 0;
#pragma GCC unroll 8
      for (size_t i = 0; i < kTogether; ++i) at[i] = advance<Categorical>(at[i], row);
#pragma GCC unroll 8
      for (size_t i = 0; i < kTogether; ++i) {
        const uint32_t next = advance<Categorical>(at[i], row);
        moving |= next ^ at[i];
        at[i] = next;
      }
    }
    for (size_t i = 0; i < kTogether; ++i) leaves[begin + i] = at[i];
  }
}

void Walker::walk_trees(const Word* row, NodeId* leaves) const {
  if (roots_.size() < 8 || steps_.size() > 512 * roots_.size()) {
    walk(roots_.size(), [row](size_t) { return row; }, [&](size_t i) { return roots_[i]; }, leaves);
  } else if (sides_.empty()) {
    walk_groups<false>(row, leaves);
  } else {
    walk_groups<true>(row, leaves);
  }
}

void Walker::walk_rows(const Word* rows, size_t stride, size_t count, size_t tree, NodeId* leaves) const {
  walk(
      count, [=](size_t i) { return rows + i * stride; }, [root = roots_[tree]](size_t) { return root; },
      leaves);
}

}  // namespace fastboost
