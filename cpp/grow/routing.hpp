// Sends binned rows down a finished tree, whose thresholds must be among the features' cuts.
#pragma once

#include <cstring>
#include <numeric>
#include <vector>

#include "data/binned_data.hpp"
#include "grow/gradients.hpp"
#include "model/tree.hpp"

namespace fastboost {

// Appends a byte for each bin of a feature, the missing one included: 0xFF if it goes left, or else 0.
void append_sides(const Feature& feature, const Test& test, std::vector<uint8_t>& sides);

// The same sides, for a column of one byte a row.
ByteTest byte_test(const uint8_t* goes_left, size_t bins);

// Moves the ascending rows that go left to the front, keeping both sides in order. Returns how many.
size_t partition_rows(const Feature& feature, const BinColumn& column, const uint8_t* goes_left, Row* rows,
                      size_t count, Row* spare);

// The same, where all rows go one way but some of those in an ascending list: leaves_others(a place in the
// list).
template <class LeavesOthers>
size_t partition_listed(Row* rows, size_t count, const Row* first, size_t size, bool others_left, Row* spare,
                        LeavesOthers leaves_others) {
  const Row* const last = first + size;
  const Row* const end = rows + count;
  const Row* unmoved = rows;
  Row* stayed = rows;
  Row* moved = spare;
  const Row* at = rows;
  for (const Row* listed = first; at < end && listed < last;) {
    if (*at < *listed) at = gallop(at, end, *listed);
    if (at == end) break;
    if (*listed < *at) {
      listed = gallop(listed + 1, last, *at);
      continue;
    }
    if (leaves_others(listed - first)) {
      *moved++ = *at;
      std::memmove(stayed, unmoved, (at - unmoved) * sizeof(Row));
      stayed += at - unmoved;
      unmoved = at + 1;
    }
    ++at;
    ++listed;
  }
  std::memmove(stayed, unmoved, (end - unmoved) * sizeof(Row));
  const size_t leavers = moved - spare;
  if (others_left) {
    std::copy(spare, moved, rows + count - leavers);
    return count - leavers;
  }
  std::memmove(rows + leavers, rows, (count - leavers) * sizeof(Row));
  std::copy(spare, moved, rows);
  return leavers;
}

// Writes the leaves of some rows. partition(node, rows, count, spare) works as partition_rows does.
template <class Partition>
void route_by_partition(const Tree& tree, Range rows, NodeId* leaves, Partition partition) {
  const Buffer<Row> order(rows.size());
  const Buffer<Row> spare(rows.size());
  std::iota(order.data(), order.data() + rows.size(), static_cast<Row>(rows.begin));
  std::vector<std::pair<NodeId, Range>> waiting{{0, {0, rows.size()}}};
  while (!waiting.empty()) {
    const auto [id, run] = waiting.back();
    waiting.pop_back();
    const Node& node = tree.nodes[id];
    if (node.is_leaf() || run.size() == 0) {
      for (size_t i = run.begin; i < run.end; ++i) leaves[order[i]] = id;
      continue;
    }
    const size_t middle = run.begin + partition(id, &order[run.begin], run.size(), spare.data());
    waiting.emplace_back(node.left, Range{run.begin, middle});
    waiting.emplace_back(node.left + 1, Range{middle, run.end});
  }
}

// Whether `route` takes under a nanosecond or so for each row.
bool routes_quickly(const BinnedData& data, const Tree& tree);

// The leaf of every row.
void route(const BinnedData& data, const Tree& tree, const Workplace& place, NodeId* leaves);

}  // namespace fastboost
