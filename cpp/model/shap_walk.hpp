// Exact TreeSHAP (Lundberg et al., 2020) of one tree, for a block of rows, in one depth-first walk.
//
// On the path to a leaf of value v, let z_j be the share that the splits on feature j let through when it is
// unknown, and o_j the share when it is the row's. The leaf adds to feature i
//   v (o_i - z_i) * integral over [0, 1] of the product, over j other than i, of f_j = z_j (1 - t) + o_j t.
// The integrand is a polynomial, so a quadrature is exact. At a split that sends r of the unknown and p of
// the row to the left, with z, o and f those of its feature's earlier splits, the left side gets
// r + (p - r) o t / f of what reaches it, and the feature gains (p - r) z o / f^2 of that times the
// difference between the two sides. So nothing is divided for a row.
//
// Invariant: a row's values do not depend on the other rows of its block.
#pragma once

#include <memory>
#include <vector>

#include "base/buffer.hpp"
#include "kernels/kernels.hpp"
#include "model/quadrature.hpp"

namespace fastboost {

struct ShapNode {
  ReplayStep step;
  uint32_t slot = 0;
  NodeId left = 0;  // 0 in a leaf
  bool blends = false;
  uint8_t splits = 0;     // a bit for each child that is no leaf, to save waiting for the child to load
  double left_share = 0;  // of the cover
};

struct ShapTree {
  std::vector<ShapNode> nodes;
  std::vector<double> values;  // by node, then by output; weighted
  size_t width = 1;
  size_t output = 0;
  size_t depth = 0;
  std::shared_ptr<const Quadrature> quadrature;

  // Of the walk's memory, for each row.
  [[nodiscard]] size_t doubles_per_frame() const { return 3 + quadrature->points.size() * (1 + 2 * width); }
};

// Rows as a RowReader gives them. Values are needed only if a split blends, and then there is only one row.
struct ShapRows {
  const uint8_t* bytes = nullptr;
  const double* values = nullptr;
};

// By slot, then by output, then by row. `pairs`, if any, is by the slot of the upper split first.
struct ShapSums {
  double* values = nullptr;
  double* pairs = nullptr;
  size_t slots = 0;
  size_t outputs = 0;
  size_t rows = 0;  // a multiple of kShapLanes
};

class ShapWalk {
 public:
  // An unknown feature follows the cover or, if there is one, the first row of `background`.
  void add(const ShapTree& tree, ShapRows rows, ShapRows background, const ShapSums& sums);

 private:
  // A split on the current path.
  struct Frame {
    const ShapNode* node = nullptr;
    ShapSplit split;
    int side = -1;           // the one being visited
    int earlier = -1;        // the nearest frame above with the same feature
    unsigned visited = 0;    // a bit for each side that is walked
    double unknown[2] = {};  // z on each side
    double known[2] = {};    // o, for the rows that are alive
    double* alive = nullptr;
    double* below = nullptr;  // by side, then by output
  };

  void lay_out();
  void enter(int depth, NodeId id);
  void leave(int depth);
  void add_pairs(int depth, size_t output);

  const ShapTree* tree_ = nullptr;
  ShapRows rows_;
  ShapRows background_;
  ShapSums sums_;
  std::vector<Frame> frames_;
  std::vector<int> latest_;  // by slot: the lowest frame that splits on it
  Buffer<double> memory_;
  double* spare_ = nullptr;  // for the root's joined sides
  double* parts_ = nullptr;
  std::vector<double> factors_;
};

}  // namespace fastboost
