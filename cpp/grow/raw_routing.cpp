#include "grow/raw_routing.hpp"

#include "base/errors.hpp"
#include "base/profile.hpp"
#include "grow/routing.hpp"

namespace fastboost {

namespace {

// Only the rows that the column stores can leave the side of zero.
size_t partition_sparse(const Column& column, const Test& test, Row* rows, size_t count, Row* spare) {
  const bool zero_left = test.goes_left(0);
  return partition_listed(rows, count, reinterpret_cast<const Row*>(column.rows), column.stored, zero_left,
                          spare,
                          [&](size_t index) { return test.goes_left(column.values[index]) != zero_left; });
}

}  // namespace

size_t partition_raw(const Column& column, const Test& test, Row* rows, size_t count, Row* spare) {
  if (column.sparse) return partition_sparse(column, test, rows, count, spare);
  size_t left = 0;
  for (size_t i = 0; i < count; ++i) {
    const Row row = rows[i];
    __builtin_prefetch(column.values.from(rows[std::min(i + 32, count - 1)]).data);
    const double value = column.values[row];
    rows[left] = spare[i - left] = row;
    // The same test, without a branch to mispredict.
    left += test.count == 0 && !std::isnan(value) ? static_cast<size_t>(value <= test.threshold)
                                                  : test.goes_left(value);
  }
  std::copy_n(spare, count - left, rows + left);
  return left;
}

void route_raw(const Table& table, const Tree& tree, const Workplace& place, NodeId* leaves) {
  constexpr size_t kTile = 4096;  // rows, whose values stay in the cache on the way down
  for (const Node& node : tree.nodes) {
    require(node.is_leaf() || static_cast<size_t>(node.feature) < table.columns.size(),
            "the tree does not fit the data");
  }
  place.team.for_each(place.shards.count(), [&](size_t shard, size_t) {
    const PhaseTimer timer(Phase::kLeaves);
    place.shards.for_tiles(shard, kTile, [&](Range rows) {
      route_by_partition(tree, rows, leaves, [&](NodeId id, Row* own, size_t count, Row* spare) {
        return partition_raw(table.columns[tree.nodes[id].feature], tree.test(tree.nodes[id]), own, count,
                             spare);
      });
    });
  });
}

}  // namespace fastboost
