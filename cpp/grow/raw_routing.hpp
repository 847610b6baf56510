// Sends rows down splits by their raw values, for the splitters whose thresholds are not fixed cuts.
#pragma once

#include "base/matrix.hpp"
#include "grow/gradients.hpp"
#include "model/tree.hpp"

namespace fastboost {

// Moves the ascending rows that go left to the front, keeping both sides in order. Returns how many.
size_t partition_raw(const Column& column, const Test& test, Row* rows, size_t count, Row* spare);

// The leaf of every row.
void route_raw(const Table& table, const Tree& tree, const Workplace& place, NodeId* leaves);

}  // namespace fastboost
