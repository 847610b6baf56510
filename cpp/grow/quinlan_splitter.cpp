#include "grow/quinlan_splitter.hpp"

#include <map>
#include <numeric>

#include "base/errors.hpp"
#include "base/sort.hpp"

namespace fastboost {
namespace {

// The weight of some rows times the entropy of their shares.
double information(const std::vector<int64_t>& weights) {
  double total = 0;
  double sum = 0;
  for (const int64_t weight : weights) {
    total += static_cast<double>(weight);
    sum += weight > 0 ? static_cast<double>(weight) * std::log(static_cast<double>(weight)) : 0;
  }
  return total > 0 ? total * std::log(total) - sum : 0;
}

}  // namespace

QuinlanSplitter::QuinlanSplitter(const QuinlanData& data, const SplitRules& rules, const Workplace& place)
    : data_(data), place_(place) {
  require(rules.entropy && place.reducer.workers() == 1,
          "these splits need the entropy criterion, on one machine");
  searches_.reserve(place.team.size());
  for (size_t thread = 0; thread < place.team.size(); ++thread) searches_.emplace_back(rules, 0);
}

// A row's gradient is minus its weight in the output of its class, and zero in the others.
std::vector<Sums> QuinlanSplitter::start(const Gradients& gradients, const Encoding& encoding,
                                         const uint8_t* /*allowed*/) {
  nodes_.assign(1, {});
  for (Row row = 0; row < data_.table.rows; ++row) {
    for (uint32_t label = 0; label < encoding.outputs; ++label) {
      const GradientView& view = gradients.views()[label];
      if (Values{view.gradient, 1, view.is_double}[row] == 0) continue;
      nodes_[0].copies.push_back({row, label, std::llround(hessian_of(view, row) * encoding.scales.hessian)});
    }
  }
  return sums_of(nodes_[0].copies, encoding.outputs);
}

std::vector<Sums> QuinlanSplitter::sums_of(const std::vector<Copy>& copies, size_t classes) {
  std::vector<Sums> sums(classes);
  int64_t weight = 0;
  for (const Copy& copy : copies) {
    sums[copy.label].gradient -= copy.weight;
    weight += copy.weight;
  }
  for (Sums& own : sums) own = {own.gradient, weight, static_cast<int64_t>(copies.size())};
  return sums;
}

double QuinlanSplitter::value(size_t feature, const Copy& copy) const {
  const Column& column = data_.table.columns[feature];
  const size_t index = column.first_from(copy.row);
  return index < column.stored && column.row(index) == copy.row ? column.values[index] : 0;
}

QuinlanSplitter::Offer QuinlanSplitter::offer_threshold(const Sapling& tree, NodeId node, size_t feature,
                                                        size_t thread) {
  std::vector<std::pair<uint64_t, Copy>> sorted;
  for (const Copy& copy : nodes_[node].copies) {
    if (const double own = value(feature, copy); !std::isnan(own)) sorted.emplace_back(sort_key(own), copy);
  }
  if (sorted.size() < 2) return {};
  auto spare = sorted;
  radix_sort(sorted.data(), sorted.size(), spare.data(), [](const auto& item) { return item.first; });
  const Criterion& criterion = tree.criterion();
  const size_t width = 2 * criterion.outputs;
  const Buffer<Row> rows(sorted.size());
  const Buffer<uint32_t> keys(sorted.size());
  const Buffer<Word> words(sorted.size() * width);
  SortedFeature column;
  std::vector<Copy> known;
  for (Row i = 0; i < sorted.size(); ++i) {
    const Copy& copy = known.emplace_back(sorted[i].second);
    if (i == 0 || sorted[i].first != sorted[i - 1].first) column.values.push_back(key_value(sorted[i].first));
    rows[i] = i;
    column.distinct = column.values.size();
    keys[i] = column.distinct - 1;
    for (size_t word = 0; word < width; word += 2)
      words[i * width + word] = static_cast<Word>(copy.weight) << criterion.packing.count_bits;
    words[i * width + 2 * size_t{copy.label} + 1] = -copy.weight;
  }
  const std::vector<Sums> total = sums_of(known, criterion.outputs);
  ScanNode view{nullptr, false, total.data(), tree.bounds(node), 0};
  for (const Sums& sums : total) view.score += fit_sums(criterion, sums, {}).score;
  SortedBest best;
  searches_[thread].start(criterion, words.data(), width);
  searches_[thread].improve(view, {&column, rows.data(), keys.data(), sorted.size()}, best);
  if (best.split.feature < 0) return {};
  const double charge = data_.gain_ratio ? std::log(static_cast<double>(column.values.size() - 1)) *
                                               tree.encoding().scales.hessian
                                         : 0;
  const int64_t left = best.left[0].hessian;
  return {best.split.gain - charge,
          information({left, total[0].hessian - left, tree.total(node)->hessian - total[0].hessian}),
          best.split.threshold,
          {}};
}

QuinlanSplitter::Offer QuinlanSplitter::offer_branches(const Sapling& tree, NodeId node,
                                                       size_t feature) const {
  const size_t classes = tree.criterion().outputs;
  std::map<uint32_t, std::vector<int64_t>, std::greater<>> branches;
  std::vector<int64_t> known(classes);
  std::vector<int64_t> weights{0};  // of the missing, and then of each branch
  for (const Copy& copy : nodes_[node].copies) {
    if (const double code = value(feature, copy); std::isnan(code)) {
      weights[0] += copy.weight;
    } else {
      branches.try_emplace(static_cast<uint32_t>(code), classes).first->second[copy.label] += copy.weight;
      known[copy.label] += copy.weight;
    }
  }
  Offer offer{information(known), 0, 0, {}};
  size_t large = 0;
  for (const auto& [code, own] : branches) {
    offer.gain -= information(own);
    offer.branches.push_back(code);
    weights.push_back(std::accumulate(own.begin(), own.end(), int64_t{0}));
    large += weights.back() * static_cast<int64_t>(classes) >= tree.criterion().min_hessian ? 1 : 0;
  }
  offer.split_information = information(weights);
  if (large < 2) offer.gain = 0;
  return offer;
}

void QuinlanSplitter::choose(Sapling& tree, const Query& query) {
  const NodeId node = query.first;
  const int64_t weight = tree.total(node)->hessian;
  const auto has_all = [&](const Sums& sums) { return -sums.gradient == weight; };
  if (std::any_of(tree.total(node), tree.total(node) + tree.criterion().outputs, has_all)) return;
  std::vector<Offer> offers(data_.levels.size());
  place_.team.for_each(
      offers.size(),
      [&](size_t feature, size_t thread) {
        offers[feature] = data_.levels[feature] > 0 ? offer_branches(tree, node, feature)
                                                    : offer_threshold(tree, node, feature, thread);
      },
      nodes_[node].copies.size() >= 64);
  const double least = std::max(query.least_gain, 1e-11 * static_cast<double>(weight));
  double sum = 0;
  double count = 0;
  for (const Offer& offer : offers) {
    sum += offer.gain > least ? offer.gain : 0;
    count += offer.gain > least ? 1 : 0;
  }
  if (count == 0) return;
  const auto merit = [&](const Offer& offer) {
    if (offer.gain <= least || offer.gain < sum / count * (1 - 1e-9)) return 0.0;
    return comparable(data_.gain_ratio ? offer.gain / offer.split_information : offer.gain);
  };
  const auto best = std::max_element(offers.begin(), offers.end(),
                                     [&](const Offer& a, const Offer& b) { return merit(a) < merit(b); });
  nodes_[node].branches = std::move(best->branches);
  // A category that the node lacks gets an empty leaf at the end of the chain.
  const auto feature = static_cast<int32_t>(best - offers.begin());
  nodes_[node].complete = nodes_[node].branches.size() == data_.levels[feature];
  divide(tree, node, {best->gain, feature, best->threshold, false, {}});
}

void QuinlanSplitter::divide(Sapling& tree, NodeId node, Split split) {
  Holding own = std::exchange(nodes_[node], {});
  if (!own.branches.empty()) {
    split.categories = {own.branches.back()};
    own.branches.pop_back();
    if (own.complete && own.branches.size() == 1) own.branches.clear();
  }
  auto& [left, right] = children_[node];
  std::vector<Copy> missing;
  for (const Copy& copy : own.copies) {
    const double known = value(split.feature, copy);
    (std::isnan(known)                 ? missing
     : test_of(split).goes_left(known) ? left.copies
                                       : right.copies)
        .push_back(copy);
  }
  const size_t classes = tree.criterion().outputs;
  const auto weight = [&](const Holding& side) {
    return static_cast<double>(sums_of(side.copies, classes)[0].hessian);
  };
  const double share = weight(left) / (weight(left) + weight(right));
  for (const Copy& copy : missing) {
    const int64_t part = std::llround(share * static_cast<double>(copy.weight));
    if (part > 0) left.copies.push_back({copy.row, copy.label, part});
    if (part < copy.weight) right.copies.push_back({copy.row, copy.label, copy.weight - part});
  }
  const std::vector<Sums> sums = sums_of(left.copies, classes);
  const int64_t count = std::llround(share * static_cast<double>(tree.count(node)));
  for (size_t k = 0; k < classes; ++k) tree.left_sums(node)[k] = {sums[k].gradient, sums[k].hessian, count};
  if (split.categories.empty()) split.default_left = share >= 0.5;
  right.branches = std::move(own.branches);
  right.complete = own.complete;
  tree[node].continues = !right.branches.empty();
  tree[node].split = std::move(split);
}

void QuinlanSplitter::evaluate(Sapling& tree, const std::vector<Query>& queries) {
  children_.resize(tree.size());
  for (const Query& query : queries) {
    if (tree.is_link(query.first)) {
      divide(tree, query.first, {0, tree[tree[query.first].parent].split.feature, 0, false, {}});
    } else {
      choose(tree, query);
    }
    nodes_[query.first] = {};
  }
}

void QuinlanSplitter::apply(const Sapling& tree, const std::vector<NodeId>& parents) {
  nodes_.resize(tree.size());
  for (const NodeId parent : parents) {
    for (size_t side = 0; side < 2; ++side)
      nodes_[tree[parent].left + side] = std::exchange(children_[parent][side], {});
  }
}

}  // namespace fastboost
