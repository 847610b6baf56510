// What training leaves behind: flat binary trees over raw values and original features.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/types.hpp"

namespace fastboost {

// A row goes left when value <= threshold, and NaN goes the default way. A categorical split lists the codes
// that go against the default instead; all others follow it.
struct Test {
  double threshold = 0;
  bool default_left = false;
  const uint32_t* categories = nullptr;
  size_t count = 0;

  [[nodiscard]] bool goes_left(double value) const {
    if (std::isnan(value)) return default_left;
    return count == 0 ? value <= threshold
                      : std::binary_search(categories, categories + count, value) != default_left;
  }
};

constexpr uint8_t kBlends = 1;     // a missing value goes both ways, in proportion to the children's cover
constexpr uint8_t kContinues = 2;  // the right child is the same multiway split, going on to its next branch

struct Node {
  double threshold = 0;
  double gain = 0;
  double cover = 0;      // the hessians of its training rows, summed
  int64_t count = 0;     // its training rows
  int32_t feature = -1;  // negative in a leaf
  NodeId left = 0;       // above the node's own number; the right child is the next
  uint32_t first_category = 0;
  uint32_t categories = 0;
  uint8_t default_left = 0;
  uint8_t flags = 0;

  [[nodiscard]] bool is_leaf() const { return feature < 0; }
};

struct Tree {
  size_t width = 1;  // values per node
  std::vector<Node> nodes;
  std::vector<double> values;
  std::vector<uint32_t> categories;  // ascending within each node

  [[nodiscard]] size_t leaves() const { return (nodes.size() + 1) / 2; }

  [[nodiscard]] Test test(const Node& node) const {
    return {node.threshold, node.default_left != 0, categories.data() + node.first_category, node.categories};
  }
};

// Tree t adds weights[t] times its values to the scores from outputs[t] on.
class Ensemble {
 public:
  Ensemble(size_t features, size_t outputs);

  // Throws unless the tree is well formed, so that nothing else has to check a loaded one.
  void add(Tree tree, size_t output, double weight);
  void set_weight(size_t tree, double weight);
  void truncate(size_t trees);

  [[nodiscard]] size_t features() const { return features_; }
  [[nodiscard]] size_t width() const { return width_; }
  [[nodiscard]] const std::vector<Tree>& trees() const { return trees_; }
  [[nodiscard]] const std::vector<size_t>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }

 private:
  size_t features_;
  size_t width_;
  std::vector<Tree> trees_;
  std::vector<size_t> outputs_;
  std::vector<double> weights_;
};

constexpr size_t kMaxCategory = 65534;

}  // namespace fastboost
