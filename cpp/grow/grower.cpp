#include "grow/grower.hpp"

#include "kernels/newton.hpp"

namespace fastboost {
namespace {

constexpr double kClearOfNoise = 16;
constexpr double kNegligibleRows = 256;  // so many rows together still could not outweigh the regularisation

}  // namespace

Grower::Grower(const TreeOptions& options, std::unique_ptr<Splitter> splitter, const Workplace& place)
    : options_(options),
      splitter_(std::move(splitter)),
      place_(place),
      features_(options.features, splitter_->varying()) {}

Tree Grower::grow(std::vector<GradientView> views, uint64_t seed, NodeId* leaves) {
  const Gradients gradients(std::move(views), seed, place_);
  constant_hessian_ = gradients.range().constant_hessian;
  grow_structure(gradients, options_.precise || splitter_->needs_precise(), seed);
  const double negligible = (options_.rules.reg_lambda + options_.rules.min_child_weight) / kNegligibleRows;
  if (!tree_.encoding().packing.precise && met_noise() &&
      gradients.starved_by(tree_.encoding(), negligible)) {
    grow_structure(gradients, true, seed);
  }
  const size_t grown = tree_.size();
  if (options_.prune) tree_.prune(min_gain());
  Tree tree = structure();
  if ((gradients.in_bag() == nullptr || !options_.routes_all) && tree_.size() == grown) {
    splitter_->find_leaves(grown_ ? *grown_ : tree_, tree, leaves);
  } else {
    splitter_->route(tree, leaves);
  }
  add_values(splitter_->divides_rows() ? own_sums() : gradients.sum_by_leaf(leaves, tree_.size()), tree);
  return tree;
}

void Grower::grow_structure(const Gradients& gradients, bool precise, uint64_t seed) {
  Encoding encoding = choose_encoding(gradients.range(), precise || options_.rules.entropy);
  if (options_.rules.entropy) encoding.scales.gradient = encoding.scales.hessian;
  tree_.start(options_.rules, encoding, splitter_->start(gradients, encoding, features_.start(seed)));
  open_.clear();
  adopted_.clear();
  grown_.reset();
  ran_dry_ = false;
  evaluate(0);
  adopt(0);
  while (!open_.empty()) {
    take_batch();
    const size_t leaves = (adopted_.size() + 1) / 2 + batch_.size();
    const size_t splits_left =
        options_.growth == Growth::kSymmetric ? SIZE_MAX : options_.max_leaves - leaves;
    expand(splits_left);
    for (const NodeId node : batch_) {
      adopt(tree_[node].left);
      adopt(tree_[node].left + 1);
    }
    // These can never reach the front.
    while (open_.size() > splits_left) {
      splitter_->close(open_.rbegin()->node);
      open_.erase(std::prev(open_.end()));
    }
  }
  if (adopted_.size() == tree_.size() && std::is_sorted(adopted_.begin(), adopted_.end())) return;
  for (NodeId id = 1; id < tree_.size(); ++id) {
    if (tree_[id].number == 0) tree_[id].number = tree_[tree_[id].parent].number;
  }
  grown_ = tree_;
  tree_.keep(adopted_);
}

// Splits the batch, unless that has been done ahead of its turn.
void Grower::expand(size_t splits_left) {
  if (tree_[batch_[0]].left != 0) return;
  expanded_ = batch_;
  // Nodes that are yet to be seen take their share of the splits left, so only the best are sure of theirs.
  if (best_only() && splitter_->pays_per_batch()) look_ahead(splits_left / 2, expanded_);
  const auto first_child = static_cast<NodeId>(tree_.size());
  for (const NodeId node : expanded_) tree_.split(node);
  splitter_->apply(tree_, expanded_);
  if (splits_left > 0) evaluate(first_child);
}

// Appends the unsplit nodes that so many more splits would take, if no better ones appeared.
void Grower::look_ahead(size_t splits, std::vector<NodeId>& nodes) const {
  for (std::set<Open> ahead = open_; splits > 0 && !ahead.empty(); --splits) {
    const NodeId node = ahead.extract(ahead.begin()).value().node;
    if (tree_[node].left == 0) {
      nodes.push_back(node);
      continue;
    }
    for (const NodeId child : {tree_[node].left, tree_[node].left + 1}) {
      if (tree_[child].split.feature >= 0) ahead.insert({tree_[child].split.gain, child, child});
    }
  }
}

void Grower::adopt(NodeId node) {
  Sapling::Growing& own = tree_[node];
  own.number = adopted_.size();
  adopted_.push_back(node);
  if (own.split.feature >= 0) {
    open_.insert({goes_depth_first() ? node : own.split.gain, own.number, node});
  } else {
    ran_dry_ |= own.asked;
  }
}

// With no limit on leaves, the order of the splits changes nothing but their numbers. Whole levels are then
// fastest, except in the deep trees of exhaustive growth, where going down one small subtree at a time keeps
// its rows in the cache.
bool Grower::goes_depth_first() const { return options_.exhaustive && options_.max_leaves == SIZE_MAX; }

bool Grower::best_only() const {
  return options_.growth == Growth::kLeafwise && options_.max_leaves != SIZE_MAX;
}

void Grower::take_batch() {
  constexpr int64_t kCachedRows = 1024;
  int64_t rows = 0;
  batch_.clear();
  for (auto entry = open_.begin(); entry != open_.end(); entry = open_.erase(entry)) {
    rows += tree_.count(entry->node);
    if (!batch_.empty() && (best_only() || (goes_depth_first() && rows > kCachedRows))) break;
    batch_.push_back(entry->node);
  }
  std::sort(batch_.begin(), batch_.end());
}

// Looks for splits of the nodes from `first` on.
void Grower::evaluate(NodeId first) {
  const bool shared = options_.growth == Growth::kSymmetric;
  features_.start_batch();
  queries_.clear();
  for (NodeId node = first; node < tree_.size(); ++node) {
    if (tree_[node].depth >= options_.max_depth) continue;
    if (shared && node > first) {
      ++queries_[0].count;
      queries_[0].least_gain += noise(node);
    } else if (shared || splittable(node)) {
      queries_.push_back({node, 1, features_.for_node(tree_, node), noise(node)});
    }
  }
  if (!options_.prune) {
    for (Query& query : queries_) query.least_gain = std::max(query.least_gain, min_gain());
  }
  if (!queries_.empty()) splitter_->evaluate(tree_, queries_);
  if (options_.exhaustive) insist();
  for (const Query& query : queries_) {
    for (NodeId node = query.first; node < query.first + query.count; ++node) tree_[node].asked = true;
  }
}

bool Grower::splittable(NodeId node) const {
  const auto count = static_cast<size_t>(tree_.count(node));
  if (splitter_->divides_rows()) return tree_.is_link(node) || count >= options_.min_split_rows;
  return count >= std::max(options_.min_split_rows, 2 * options_.rules.min_child_samples) &&
         !(options_.exhaustive && splitter_->pure(node));
}

// Asks again about the nodes that got no split. Once they have seen every feature, their scores are lowered
// by more than rounding, so that any split at all gains something.
void Grower::insist() {
  std::vector<Query> asked = queries_;
  for (size_t attempt = 1; !asked.empty(); ++attempt) {
    std::vector<Query> again;
    for (const Query& query : asked) {
      Sapling::Growing& node = tree_[query.first];
      if (node.split.feature >= 0) continue;
      if (query.allowed != nullptr) {
        again.push_back({query.first, 1, features_.for_node(tree_, query.first, attempt), query.least_gain});
      } else if (query.least_gain > 0 && options_.rules.min_split_gain == 0) {
        node.score -= 2 * query.least_gain + 1e-13 * std::abs(node.score);
        again.push_back({query.first, 1, nullptr, 0});
      }
    }
    asked = std::move(again);
    if (!asked.empty()) splitter_->evaluate(tree_, asked);
  }
}

std::vector<RealSums> Grower::own_sums() const {
  const Encoding& encoding = tree_.encoding();
  std::vector<RealSums> sums(tree_.size() * encoding.outputs);
  for (NodeId id = 0; id < tree_.size(); ++id) {
    for (size_t k = 0; k < encoding.outputs && tree_[id].left == 0; ++k) {
      sums[id * encoding.outputs + k] = {
          static_cast<double>(tree_.total(id)[k].gradient) / encoding.scales.gradient,
          static_cast<double>(tree_.total(id)[k].hessian) / encoding.scales.hessian};
    }
  }
  return sums;
}

double Grower::min_gain() const {
  const Scales& scales = tree_.encoding().scales;
  return options_.rules.min_split_gain * scales.gradient / scales.hessian * scales.gradient;
}

double Grower::noise(NodeId node) const {
  return rounding_noise(tree_.criterion(), tree_.total(node), constant_hessian_);
}

// Whether finer rounding could have given a different tree, beyond the order of near ties.
bool Grower::met_noise() const {
  if (ran_dry_ && tree_.leaves() < options_.max_leaves) return true;
  for (NodeId node = 0; node < tree_.size(); ++node) {
    if (tree_[node].left != 0 && tree_[node].split.gain < kClearOfNoise * noise(node)) return true;
  }
  return false;
}

Tree Grower::structure() const {
  Tree tree{tree_.encoding().outputs, std::vector<Node>(tree_.size()), {}, {}};
  for (NodeId id = 0; id < tree_.size(); ++id) {
    const Sapling::Growing& grown = tree_[id];
    Node& node = tree.nodes[id];
    node.count = tree_.count(id);
    if (grown.left == 0) continue;
    const Split& split = grown.split;
    node.feature = split.feature;
    node.threshold = split.threshold;
    node.default_left = split.default_left ? 1 : 0;
    node.left = grown.left;
    node.flags = (splitter_->divides_rows() ? kBlends : 0) | (grown.continues ? kContinues : 0);
    // The nodes of a symmetric level share its gain.
    const int doublings = options_.growth == Growth::kSymmetric ? static_cast<int>(grown.depth) : 0;
    node.gain = std::ldexp(tree_.encoding().real_gain(split.gain), -doublings);
    node.first_category = tree.categories.size();
    node.categories = split.categories.size();
    tree.categories.insert(tree.categories.end(), split.categories.begin(), split.categories.end());
  }
  return tree;
}

// `sums` holds those of the leaves.
void Grower::add_values(std::vector<RealSums> sums, Tree& tree) const {
  const size_t width = tree.width;
  for (size_t id = tree_.size() - 1; id > 0; --id) {
    for (size_t k = 0; k < width; ++k) {
      sums[tree_[id].parent * width + k].gradient += sums[id * width + k].gradient;
      sums[tree_[id].parent * width + k].hessian += sums[id * width + k].hessian;
    }
  }
  tree.values.resize(sums.size());
  const SplitRules& rules = options_.rules;
  for (NodeId id = 0; id < tree_.size(); ++id) {
    for (size_t k = 0; k < width; ++k) {
      const RealSums& own = sums[id * width + k];
      const double lower = tree_.encoding().real_value(tree_.bounds(id)[k].lower);
      const double upper = tree_.encoding().real_value(tree_.bounds(id)[k].upper);
      tree.values[id * width + k] =
          tree_[id].inherits && options_.growth == Growth::kSymmetric
              ? std::clamp(tree.values[tree_[id].parent * width + k], lower, upper)
              : newton_fit(own.gradient, own.hessian, rules.reg_lambda, rules.reg_alpha, lower, upper, 0.0)
                    .value;
      tree.nodes[id].cover += own.hessian / static_cast<double>(width);
    }
  }
}

}  // namespace fastboost
