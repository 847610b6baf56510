// Reduces a block of rows to bytes, such that every split of a model is one comparison of one byte.
//
// A numeric feature gets a column for each 255 of its thresholds, and a twin of it if splits send missing
// values both ways. A categorical feature gets a column for each eight of its splits, a bit to each.
#pragma once

#include <map>
#include <vector>

#include "kernels/cut_search.hpp"
#include "model/tree.hpp"

namespace fastboost {

class ByteColumns {
 public:
  ByteColumns() = default;
  // slots[feature] numbers the features that the trees use, from 0 to `used`.
  ByteColumns(const std::vector<const Tree*>& trees, const std::vector<uint32_t>& slots, size_t used);

  // The column, mask and threshold that decide a node. Call it once for each split.
  ReplayStep place(const Tree& tree, const Node& node, size_t slot);

  [[nodiscard]] size_t size() const { return size_; }

  // Writes the bytes of one feature for `count` rows, from `block` on. Columns are kReplayRows apart.
  void encode(size_t slot, const Values& values, size_t count, uint8_t* block) const;
  void encode_one(size_t slot, double value, uint8_t* row) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Thresholds {
    std::vector<double> cuts;
    CutSearch search;
    uint32_t column[2] = {kNone, kNone};  // by default_left
  };
  struct CategoryBits {
    std::vector<uint8_t> by_code;  // the last is for all other values
    uint32_t column = 0;
    uint32_t splits = 0;
  };
  struct Source {
    std::vector<Thresholds> thresholds;
    std::vector<CategoryBits> bits;
    size_t codes = 0;
    std::map<std::vector<uint32_t>, ReplayStep> placed;  // by categories, followed by default_left
  };

  ReplayStep place_categorical(const Tree& tree, const Node& node, Source& source);

  std::vector<Source> sources_;
  uint32_t size_ = 0;
};

// A byte as a field of a ReplayStep.
constexpr uint32_t repeat_byte(size_t byte) { return static_cast<uint32_t>(byte) * 0x01010101; }

}  // namespace fastboost
