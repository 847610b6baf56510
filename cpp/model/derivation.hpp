// Looks up a model's derived features from the codes of its categorical columns.
#pragma once

#include <vector>

#include "base/matrix.hpp"

namespace fastboost {

// Some categorical columns taken together. A row's key has its codes as digits, and missing is one more code.
struct Combination {
  std::vector<uint32_t> sources;
  std::vector<uint64_t> sizes;  // the known codes of each

  void find_keys(const Table& table, Range rows, uint64_t* keys) const;
};

class Derivation {
 public:
  // `values` is features by levels, of which the last is for unseen keys. Without `keys`, a key is its level.
  void add(Combination combination, const std::vector<uint64_t>& keys, std::vector<float> values,
           size_t features);

  [[nodiscard]] size_t features() const { return features_; }
  void check(const Table& table) const;
  // Writes out[feature * stride + row].
  void derive(const Table& table, Range rows, float* out, size_t stride) const;

 private:
  struct Entry {
    uint64_t key = UINT64_MAX;
    size_t level = 0;
  };
  struct LookUp {
    Combination combination;
    std::vector<Entry> index;  // open addressing, at most half full; a free entry has the unseen level
    std::vector<float> values;
    size_t levels = 0;

    [[nodiscard]] size_t place(uint64_t key) const;
  };

  std::vector<LookUp> tables_;
  size_t features_ = 0;
};

}  // namespace fastboost
