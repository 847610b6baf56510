#include "grow/routing.hpp"

#include <cstring>

#include "base/errors.hpp"
#include "base/profile.hpp"

namespace fastboost {
namespace {

constexpr uint8_t kLeft = 0xFF;
constexpr size_t kMaxByteNodes = 256;
constexpr size_t kTile = 8192;

// By the codes in a panel.
size_t partition_strided(Row* rows, size_t count, const BinColumn& column, const uint8_t* goes_left,
                         size_t bins, Row* spare) {
  constexpr size_t kAhead = 112;
  std::array<uint8_t, kByteCells> by_code;
  if (column.radix > 0) {
    for (size_t code = 0; code < kByteCells; ++code) by_code[code] = goes_left[column.digit(code, bins)];
    goes_left = by_code.data();
  }
  // The sides of a tile are read first, so that no load waits behind a store whose place is not yet known.
  std::array<uint8_t, 512> sides;
  size_t left = 0;
  for (size_t begin = 0; begin < count; begin += sides.size()) {
    const size_t size = std::min(sides.size(), count - begin);
    const Row* own = rows + begin;
    column.with_bins([&, stride = column.stride / (column.two_bytes ? 2U : 1U)](const auto* codes) {
#pragma GCC unroll 4
      for (size_t i = 0; i < size; ++i) {
        __builtin_prefetch(codes + size_t{own[i + kAhead]} * stride);
        sides[i] = goes_left[codes[size_t{own[i]} * stride]];
      }
    });
#pragma GCC unroll 4
    for (size_t i = 0; i < size; ++i) {
      rows[left] = spare[begin + i - left] = own[i];
      left += sides[i] & 1;
    }
  }
  std::copy_n(spare, count - left, rows + left);
  return left;
}

// A small tree's splits are applied one by one to a byte of node number for each row of a tile, many rows
// to an instruction. A large tree partitions the tile's rows instead.
class Router {
 public:
  Router(const std::vector<Feature>& features, const Page& page, const Tree& tree)
      : features_(features),
        page_(page),
        tree_(tree),
        first_side_(tree.nodes.size()),
        by_bytes_(tree.nodes.size() <= kMaxByteNodes) {
    for (NodeId id = 0; id < tree.nodes.size(); ++id) {
      const Node& node = tree.nodes[id];
      if (node.is_leaf()) continue;
      require(static_cast<size_t>(node.feature) < features.size(), "the tree does not fit the data");
      first_side_[id] = sides_.size();
      append_sides(features[node.feature], tree.test(node), sides_);
      by_bytes_ &= page.columns[node.feature].stride == 0;
      if (by_bytes_) moves_.push_back(byte_move(id));
    }
  }

  void route(Range rows, NodeId* leaves) const {
    const PhaseTimer timer(Phase::kLeaves);
    const size_t step = by_bytes_ ? kTile : 4 * kTile;
    for (size_t begin = rows.begin; begin < rows.end; begin += step) {
      const Range some{begin, std::min(rows.end, begin + step)};
      by_bytes_ ? move_bytes(some, leaves) : partition(some, leaves);
    }
  }

 private:
  void move_bytes(Range rows, NodeId* leaves) const {
    alignas(64) std::array<uint8_t, kTile> nodes;
    alignas(64) std::array<uint8_t, kTile> flags;
    std::memset(nodes.data(), 0, round_up(rows.size(), 64));
    for (const ByteMove& move : moves_) {
      const auto feature = static_cast<size_t>(tree_.nodes[move.node].feature);
      const BinColumn& column = page_.columns[feature];
      if (!column.listed && !column.two_bytes) {
        kernels().move_rows(move, &column.bins[rows.begin], rows.size(), nodes.data());
        continue;
      }
      const uint8_t* sides = &sides_[first_side_[move.node]];
      const size_t common = features_[feature].common_bin;
      std::memset(flags.data(), sides[common], round_up(rows.size(), 64));
      column.for_uncommon(common, rows, [&](Row row, size_t bin) { flags[row - rows.begin] = sides[bin]; });
      kernels().move_rows(move, flags.data(), rows.size(), nodes.data());
    }
    std::copy_n(nodes.data(), rows.size(), leaves + rows.begin);
  }

  void partition(Range rows, NodeId* leaves) const {
    route_by_partition(tree_, rows, leaves, [&](NodeId id, Row* own, size_t count, Row* spare) {
      const auto feature = static_cast<size_t>(tree_.nodes[id].feature);
      return partition_rows(features_[feature], page_.columns[feature], &sides_[first_side_[id]], own, count,
                            spare);
    });
  }

  // Columns that are not plain bytes are first reduced to their rows' sides.
  [[nodiscard]] ByteMove byte_move(NodeId id) const {
    const Node& node = tree_.nodes[id];
    const BinColumn& column = page_.columns[node.feature];
    const bool plain = !column.listed && !column.two_bytes;
    return {static_cast<uint8_t>(id), static_cast<uint8_t>(node.left),
            plain ? byte_test(&sides_[first_side_[id]], features_[node.feature].bins()) : ByteTest{}};
  }

  const std::vector<Feature>& features_;
  const Page& page_;
  const Tree& tree_;
  std::vector<size_t> first_side_;
  bool by_bytes_;
  std::vector<uint8_t> sides_;
  std::vector<ByteMove> moves_;
};

}  // namespace

void append_sides(const Feature& feature, const Test& test, std::vector<uint8_t>& sides) {
  const size_t first = sides.size();
  sides.resize(first + feature.value_bins + 1, test.default_left ? kLeft : 0);
  if (feature.categorical) {
    for (size_t i = 0; i < test.count && test.categories[i] < feature.value_bins; ++i)
      sides[first + test.categories[i]] ^= kLeft;
    return;
  }
  const auto above = std::upper_bound(feature.cuts.begin(), feature.cuts.end(), test.threshold);
  const size_t left = test.threshold == HUGE_VAL ? feature.value_bins : above - feature.cuts.begin();
  std::memset(&sides[first], kLeft, left);
  std::memset(&sides[first + left], 0, feature.value_bins - left);
}

ByteTest byte_test(const uint8_t* goes_left, size_t bins) {
  const uint8_t* first = std::find(goes_left, goes_left + bins, 0);
  const uint8_t* end = std::find(first, goes_left + bins, kLeft);
  ByteTest test;
  test.by_set = first == end || std::find(end, goes_left + bins, 0) != goes_left + bins;
  test.first = first - goes_left;
  test.last = end - goes_left - 1;
  for (size_t bin = 0; bin < bins && test.by_set; ++bin)
    test.set[bin / 8] |= (~goes_left[bin] & 1) << bin % 8;
  return test;
}

size_t partition_rows(const Feature& feature, const BinColumn& column, const uint8_t* goes_left, Row* rows,
                      size_t count, Row* spare) {
  if (column.listed) {
    const uint8_t common = goes_left[feature.common_bin];
    return partition_listed(rows, count, column.rows.data(), column.rows.size(), common != 0, spare,
                            [&](size_t index) { return goes_left[column.bin(index)] != common; });
  }
  if (column.stride > 0) return partition_strided(rows, count, column, goes_left, feature.bins(), spare);
  return kernels().partition(rows, count, column.bins.data(), column.two_bytes, goes_left, spare);
}

bool routes_quickly(const BinnedData& data, const Tree& tree) {
  return tree.nodes.size() <= kMaxByteNodes && data.rows() >= 4 * kTile && !data.on_disk() &&
         std::none_of(tree.nodes.begin(), tree.nodes.end(), [&](const Node& node) {
           return !node.is_leaf() && data.features[node.feature].bins() > kByteCells &&
                  16 * data.features[node.feature].uncommon >= data.all_rows;
         });
}

void route(const BinnedData& data, const Tree& tree, const Workplace& place, NodeId* leaves) {
  if (const Page* whole = data.whole()) {
    const Router router(data.features, *whole, tree);
    place.team.for_each(place.shards.count(),
                        [&](size_t shard, size_t) { router.route(place.shards[shard], leaves); });
    return;
  }
  data.for_pages(place.team, [&](size_t index, const Page& page, size_t) {
    Router(data.features, page, tree).route({0, page.rows}, leaves + data.rows_of(index).begin);
  });
}

}  // namespace fastboost
