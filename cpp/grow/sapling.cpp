#include "grow/sapling.hpp"

#include "kernels/newton.hpp"

namespace fastboost {

void Sapling::resize(size_t nodes) {
  nodes_.resize(nodes);
  totals_.resize(nodes * encoding_.outputs);
  lefts_.resize(nodes * encoding_.outputs);
  bounds_.resize(nodes * encoding_.outputs);
}

void Sapling::start(const SplitRules& rules, const Encoding& encoding, const std::vector<Sums>& total) {
  rules_ = &rules;
  encoding_ = encoding;
  criterion_ = make_criterion(rules, encoding);
  resize(0);
  resize(1);
  std::copy(total.begin(), total.end(), totals_.begin());
  std::fill(bounds_.begin(), bounds_.end(), root_bounds(rules, encoding));
  score(0);
}

void Sapling::score(NodeId id) {
  for (size_t k = 0; k < encoding_.outputs; ++k)
    nodes_[id].score += fit_sums(criterion_, total(id)[k], bounds(id)[k]).score;
}

NodeId Sapling::split(NodeId id) {
  const auto left = static_cast<NodeId>(size());
  const size_t outputs = encoding_.outputs;
  resize(left + 2);
  nodes_[id].left = left;
  for (size_t k = 0; k < outputs; ++k) {
    totals_[left * outputs + k] = left_sums(id)[k];
    totals_[(left + 1) * outputs + k] = total(id)[k] - left_sums(id)[k];
    bounds_[left * outputs + k] = bounds_[(left + 1) * outputs + k] = bounds(id)[k];
  }
  for (const NodeId child : {left, left + 1}) {
    nodes_[child].parent = id;
    nodes_[child].path = (nodes_[id].path + 1 + child - left) * 0x9E3779B97F4A7C15;
    nodes_[child].depth = nodes_[id].depth + (is_link(child) ? 0 : 1);
    nodes_[child].inherits = !large_enough(criterion_, total(child));
  }
  if (const int direction = rules_->direction(nodes_[id].split.feature); direction != 0)
    separate(id, direction);
  score(left);
  score(left + 1);
  return left;
}

// Puts a wall between the values of the two subtrees: midway between the children's values, or at the
// parent's own if a shared split has left them out of order.
void Sapling::separate(NodeId parent, int direction) {
  const NodeId left = nodes_[parent].left;
  const NodeId low = direction > 0 ? left : left + 1;
  const NodeId high = sibling(low);
  for (size_t k = 0; k < encoding_.outputs; ++k) {
    const auto value = [&](NodeId id) {
      while (nodes_[id].inherits) id = nodes_[id].parent;
      return std::clamp(fit_sums(criterion_, total(id)[k], bounds(id)[k]).value, bounds(parent)[k].lower,
                        bounds(parent)[k].upper);
    };
    const bool usual = !nodes_[low].inherits && !nodes_[high].inherits && value(low) <= value(high);
    const double wall = usual ? (value(low) + value(high)) / 2 : value(parent);
    bounds_[low * encoding_.outputs + k].upper = wall;
    bounds_[high * encoding_.outputs + k].lower = wall;
  }
}

void Sapling::prune(double least) {
  for (size_t id = size(); id-- > 0;) {
    Growing& node = nodes_[id];
    const bool twig = node.left != 0 && nodes_[node.left].left == 0 && nodes_[node.left + 1].left == 0;
    if (twig && node.split.gain <= least) node.left = 0;
  }
  std::vector<bool> reached(size(), true);
  std::vector<NodeId> kept{0};
  for (NodeId id = 1; id < size(); ++id) {
    reached[id] = reached[nodes_[id].parent] && nodes_[nodes_[id].parent].left != 0;
    if (reached[id]) kept.push_back(id);
  }
  if (kept.size() < size()) keep(kept);
}

void Sapling::keep(const std::vector<NodeId>& kept) {
  const Sapling all = *this;
  std::vector<NodeId> numbers(size());
  for (NodeId number = 0; number < kept.size(); ++number) numbers[kept[number]] = number;
  resize(kept.size());
  for (NodeId number = 0; number < kept.size(); ++number) {
    Growing& node = nodes_[number] = all[kept[number]];
    node.number = number;
    node.parent = numbers[node.parent];
    node.left = numbers[node.left];
    std::copy_n(all.total(kept[number]), encoding_.outputs, &totals_[number * encoding_.outputs]);
    std::copy_n(all.bounds(kept[number]), encoding_.outputs, &bounds_[number * encoding_.outputs]);
  }
}

}  // namespace fastboost
