// Where the rows live. The grower talks to a splitter once per batch of nodes, and never sees a row.
#pragma once

#include <vector>

#include "grow/gradients.hpp"
#include "grow/sapling.hpp"

namespace fastboost {

// Asks for the one split that is best for some nodes together.
struct Query {
  NodeId first = 0;
  size_t count = 1;
  const uint8_t* allowed = nullptr;  // by feature; null allows all
  double least_gain = 0;             // which the split must exceed
};

class Splitter {
 public:
  Splitter() = default;
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  virtual ~Splitter() = default;

  [[nodiscard]] virtual bool needs_precise() const { return false; }

  // Whether each batch has a price of its own, such as a pass over a disk or a round trip.
  [[nodiscard]] virtual bool pays_per_batch() const { return false; }

  // Whether a row can lie partly in several leaves. Their values then come from the splits' own sums.
  [[nodiscard]] virtual bool divides_rows() const { return false; }

  // Whether a node's rows are known to ask for one and the same value.
  [[nodiscard]] virtual bool pure(NodeId /*node*/) const { return false; }

  // By feature: whether it has more than one value.
  [[nodiscard]] virtual std::vector<uint8_t> varying() const = 0;

  // Puts every row in the root and returns its sums. No query will go beyond `allowed`.
  virtual std::vector<Sums> start(const Gradients& gradients, const Encoding& encoding,
                                  const uint8_t* allowed) = 0;

  // Gives each queried node its split and left sums, if there is a split. The nodes are the root, or
  // children of the last batch. Either every query is for one node, or there is just one query.
  virtual void evaluate(Sapling& tree, const std::vector<Query>& queries) = 0;

  // Moves the rows of nodes that have just been split into their children.
  virtual void apply(const Sapling& tree, const std::vector<NodeId>& parents) = 0;

  // Learns that an evaluated node will stay a leaf.
  virtual void close(NodeId node) = 0;

  // The `number` of the leaf of each row in the bag, given the tree as it was grown, in both its forms.
  virtual void find_leaves(const Sapling& grown, const Tree& tree, NodeId* leaves) = 0;

  // The leaf of every row, in a tree whose splits this splitter could make.
  virtual void route(const Tree& tree, NodeId* leaves) = 0;
};

}  // namespace fastboost
