#include "round/leaf_quantiles.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/errors.hpp"
#include "base/profile.hpp"
#include "base/random.hpp"

namespace fastboost {
namespace {

struct Plain {
  double value;
  static constexpr double weight = 1;
  static Plain of(const Residuals& residuals, size_t row) { return {residuals[row]}; }
};

struct Weighted {
  double value;
  double weight;
  static Weighted of(const Residuals& residuals, size_t row) {
    return {residuals[row], residuals.weights[row]};
  }
};

template <class Item>
double weight_of(const Item* begin, const Item* end) {
  if constexpr (std::is_same_v<Item, Plain>) return static_cast<double>(end - begin);
  double sum = 0;
  for (; begin < end; ++begin) sum += begin->weight;
  return sum;
}

// Without a branch on the data.
template <class Item, class Test>
Item* move_first(Item* begin, Item* end, Test test) {
  for (Item* at = begin; at < end; ++at) {
    const Item item = *at;
    *at = *begin;
    *begin = item;
    begin += test(item.value) ? 1 : 0;
  }
  return begin;
}

// A value near the wanted share of the items, but a little towards the middle, so that the side which holds
// the quantile is the shorter.
template <class Item>
double choose_pivot(const Item* items, size_t count, double share, Random& random) {
  std::array<double, 64> sample{};
  const size_t size = std::clamp<size_t>(count / 32, 1, sample.size());
  for (size_t i = 0; i < size; ++i) sample[i] = items[random.below(count)].value;
  double* chosen = &sample[static_cast<size_t>(std::clamp(share + (share < 0.5 ? 0.06 : -0.06), 0.0, 0.99) *
                                               static_cast<double>(size))];
  std::nth_element(sample.data(), chosen, sample.data() + size);
  return *chosen;
}

template <class Item>
double quantile(Item* begin, Item* end, double level) {
  Random random(0, Purpose::kRowSample);
  double weight = weight_of(begin, end);
  const double tolerance = 1e-12 * weight;
  double wanted = level * weight;
  double next = NAN;  // the least value known to lie above the items in hand
  for (;;) {
    const double pivot = choose_pivot(begin, end - begin, wanted / weight, random);
    Item* equal = move_first(begin, end, [pivot](double value) { return value < pivot; });
    const double below = weight_of(begin, equal);
    if (equal > begin && wanted <= below + tolerance) {
      end = equal;
      weight = below;
      next = pivot;
      continue;
    }
    Item* above = move_first(equal, end, [pivot](double value) { return !(value > pivot); });
    const double through = below + weight_of(equal, above);
    if (above == end || wanted <= through + tolerance) {
      if (wanted < through - tolerance) return pivot;
      for (; above < end; ++above) next = std::fmin(next, above->value);
      return std::isnan(next) ? pivot : pivot / 2 + next / 2;
    }
    begin = above;
    wanted -= through;
    weight = weight_of(begin, end);
  }
}

template <class Item>
double search_leaf(Item* begin, Item* end, double level, double reach) {
  if (begin == end) return NAN;
  const double centre = quantile(begin, end, level);
  if (reach == 0) return centre;
  double sum = 0;
  for (const Item* item = begin; item < end; ++item)
    sum += item->weight * std::min(std::max(item->value - centre, -reach), reach);
  return centre + sum / weight_of(begin, end);
}

}  // namespace

template <class Item>
std::vector<double> LeafQuantiles::find_as(const Residuals& residuals, size_t nodes, double level,
                                           double reach, Team& team) {
  constexpr size_t kRowsPerPiece = 8192;
  const size_t pieces = std::clamp<size_t>(residuals.rows / kRowsPerPiece, 1, team.size());
  std::vector<std::vector<size_t>> next(pieces, std::vector<size_t>(nodes + 8));
  const auto for_rows = [&](auto visit) {
    team.for_each(pieces, [&](size_t index, size_t) {
      const PhaseTimer timer(Phase::kLeaves);
      const Residuals own = residuals;
      const Range rows = piece(own.rows, pieces, index);
      size_t* counters = next[index].data();
      for (size_t row = rows.begin; row < rows.end; ++row) {
        const Item item = Item::of(own, row);
        require(own.leaves[row] < nodes, "a leaf is out of range");
        if ((own.in_bag == nullptr || own.in_bag[row] != 0) && item.weight > 0)
          visit(counters[own.leaves[row]]++, item);
      }
    });
  };
  for_rows([](size_t, const Item&) {});
  std::vector<size_t> starts(nodes + 1);
  for (size_t node = 0; node < nodes; ++node) {
    size_t start = starts[node];
    for (std::vector<size_t>& own : next) start += std::exchange(own[node], start);
    starts[node + 1] = start;
  }
  auto* items = reinterpret_cast<Item*>(grouped_.reserve(residuals.rows * sizeof(Item) / sizeof(double)));
  for_rows([items](size_t at, const Item& item) { items[at] = item; });
  std::vector<double> found(nodes);
  const auto search = [&](size_t node, size_t) {
    const PhaseTimer timer(Phase::kLeaves);
    found[node] = search_leaf(items + starts[node], items + starts[node + 1], level, reach);
  };
  team.for_each(nodes, search, pieces > 1);
  return found;
}

std::vector<double> LeafQuantiles::find(const Residuals& residuals, size_t nodes, double level, double reach,
                                        Team& team) {
  return residuals.weights == nullptr ? find_as<Plain>(residuals, nodes, level, reach, team)
                                      : find_as<Weighted>(residuals, nodes, level, reach, team);
}

}  // namespace fastboost
