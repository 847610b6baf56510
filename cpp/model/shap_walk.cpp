#include "model/shap_walk.hpp"

#include <algorithm>

namespace fastboost {
namespace {

bool is_blended(const ShapNode& node, ShapRows rows) {
  return node.blends && std::isnan(rows.values[node.slot]);
}

double left_share(const ShapNode& node, ShapRows background) {
  if (background.bytes == nullptr || is_blended(node, background)) return node.left_share;
  const uint8_t byte = background.bytes[size_t{node.step.column} * kReplayRows];
  return (byte & node.step.mask) > (node.step.threshold & UINT8_MAX) ? 0 : 1;
}

}  // namespace

void ShapWalk::lay_out() {
  const size_t points = tree_->quadrature->points.size();
  const size_t rows = sums_.rows;
  const size_t constants = round_up(points, kShapLanes);
  double* next =
      memory_.reserve(tree_->depth * (tree_->doubles_per_frame() * rows + 2 * constants) + 2 * points * rows);
  const auto take = [&](size_t count) { return std::exchange(next, next + count); };
  frames_.resize(tree_->depth);
  for (Frame& frame : frames_) {
    frame.split = {rows, points, 0, take(rows), take(constants), take(constants), take(points * rows)};
    frame.alive = take(2 * rows);
    frame.below = take(2 * tree_->width * points * rows);
  }
  spare_ = take(points * rows);
  parts_ = sums_.pairs != nullptr ? take(points * rows) : nullptr;
  std::fill_n(frames_[0].split.reach, points * rows, 1.0);
  latest_.resize(std::max(latest_.size(), sums_.slots), -1);
  factors_.resize(2 * points);
}

void ShapWalk::enter(int depth, NodeId id) {
  Frame& frame = frames_[depth];
  const ShapNode& node = tree_->nodes[id];
  __builtin_prefetch(&tree_->nodes[node.left + 1]);
  __builtin_prefetch(&tree_->nodes[node.left]);
  __builtin_prefetch(&tree_->values[node.left * tree_->width]);
  frame.node = &node;
  frame.side = -1;
  frame.earlier = std::exchange(latest_[node.slot], depth);
  const Frame* earlier = frame.earlier < 0 ? nullptr : &frames_[frame.earlier];
  const double unknown = earlier != nullptr ? earlier->unknown[earlier->side] : 1;
  const double known = earlier != nullptr ? earlier->known[earlier->side] : 1;
  const double* alive = earlier != nullptr ? earlier->alive + earlier->side * sums_.rows : nullptr;

  ShapSplit& split = frame.split;
  split.left_share = left_share(node, background_);
  frame.unknown[0] = unknown * split.left_share;
  frame.unknown[1] = unknown * (1 - split.left_share);
  frame.known[0] = frame.known[1] = known;
  unsigned taken = kernels().shap_turn(split, node.step, rows_.bytes, alive, frame.alive);
  if (is_blended(node, rows_)) {
    const double live = alive != nullptr ? *alive : 1;
    frame.alive[0] = frame.alive[sums_.rows] = live;
    frame.known[0] *= node.left_share;
    frame.known[1] *= 1 - node.left_share;
    split.turn[0] = live * (node.left_share - split.left_share);
    taken = 3;
  }
  frame.visited = 0;
  for (const unsigned side : {0, 1}) {
    const bool matters = frame.unknown[side] > 0 || ((taken >> side & 1) != 0 && frame.known[side] > 0);
    frame.visited |= (matters ? 1U << side : 0) & node.splits;
  }
  const Quadrature& quadrature = *tree_->quadrature;
  for (size_t q = 0; q < split.points; ++q) {
    const double t = quadrature.points[q];
    const double factor = unknown * (1 - t) + known * t;
    split.lean[q] = known * t / factor;
    split.pull[q] = quadrature.weights[q] * split.lean[q] * (1 - split.lean[q]) / (t * (1 - t));
  }
}

// A pair's term is the lower feature's, times (o - z) / f of the upper one.
void ShapWalk::add_pairs(int depth, size_t output) {
  const Frame& frame = frames_[depth];
  const std::vector<double>& points = tree_->quadrature->points;
  double* if_alive = factors_.data();
  double* if_dead = if_alive + points.size();
  for (size_t q = 0; q < points.size(); ++q) if_dead[q] = -1 / (1 - points[q]);
  for (int above = 0; above < depth; ++above) {
    const Frame& upper = frames_[above];
    if (latest_[upper.node->slot] != above) continue;
    const double unknown = upper.unknown[upper.side];
    const double known = upper.known[upper.side];
    for (size_t q = 0; q < points.size(); ++q) {
      if_alive[q] = (known - unknown) / (unknown * (1 - points[q]) + known * points[q]);
    }
    const size_t pair = upper.node->slot * sums_.slots + frame.node->slot;
    kernels().shap_pair(frame.split, parts_, upper.alive + upper.side * sums_.rows, if_alive, if_dead,
                        sums_.pairs + (pair * sums_.outputs + output) * sums_.rows);
  }
}

void ShapWalk::leave(int depth) {
  const Frame& frame = frames_[depth];
  const size_t width = tree_->width;
  const size_t plane = frame.split.points * sums_.rows;
  for (size_t k = 0; k < width; ++k) {
    const auto side = [&](size_t which) {
      return (frame.visited >> which & 1) != 0
                 ? ShapSide{frame.below + (which * width + k) * plane, false}
                 : ShapSide{&tree_->values[(frame.node->left + which) * width + k], true};
    };
    double* joined =
        depth == 0 ? spare_ : frames_[depth - 1].below + (frames_[depth - 1].side * width + k) * plane;
    const size_t output = tree_->output + k;
    kernels().shap_ascend(frame.split, side(0), side(1), joined,
                          sums_.values + (frame.node->slot * sums_.outputs + output) * sums_.rows, parts_);
    if (parts_ != nullptr) add_pairs(depth, output);
  }
  latest_[frame.node->slot] = frame.earlier;
}

void ShapWalk::add(const ShapTree& tree, ShapRows rows, ShapRows background, const ShapSums& sums) {
  if (tree.depth == 0) return;
  tree_ = &tree;
  rows_ = rows;
  background_ = background;
  sums_ = sums;
  lay_out();
  enter(0, 0);
  for (int depth = 0; depth >= 0;) {
    Frame& frame = frames_[depth];
    if (++frame.side == 2) {
      leave(depth--);
    } else if ((frame.visited >> frame.side & 1) != 0) {
      kernels().shap_descend(frame.split, frame.side == 1, frames_[depth + 1].split.reach);
      enter(++depth, frame.node->left + frame.side);
    }
  }
}

}  // namespace fastboost
