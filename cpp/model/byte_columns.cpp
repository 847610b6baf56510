#include "model/byte_columns.hpp"

#include <array>
#include <cstring>

namespace fastboost {
namespace {

constexpr size_t kCutsPerColumn = 255;
constexpr std::array<uint8_t, 2> kMissingByte{UINT8_MAX, 0};  // by default_left

size_t code_of(double value, size_t codes) {
  return value >= 0 && value < static_cast<double>(codes) ? static_cast<size_t>(value) : codes;
}

}  // namespace

ByteColumns::ByteColumns(const std::vector<const Tree*>& trees, const std::vector<uint32_t>& slots,
                         size_t used)
    : sources_(used) {
  std::vector<std::vector<double>> cuts(used);
  for (const Tree* tree : trees) {
    for (const Node& node : tree->nodes) {
      if (node.is_leaf()) continue;
      if (node.categories == 0) {
        cuts[slots[node.feature]].push_back(node.threshold);
      } else {
        size_t& codes = sources_[slots[node.feature]].codes;
        codes = std::max<size_t>(codes, tree->categories[node.first_category + node.categories - 1] + 1);
      }
    }
  }
  for (size_t slot = 0; slot < used; ++slot) {
    std::vector<double>& all = cuts[slot];
    std::sort(all.begin(), all.end());
    all.erase(std::unique(all.begin(), all.end()), all.end());
    for (size_t index = 0; index * kCutsPerColumn < all.size(); ++index) {
      const Range range = tile(all.size(), kCutsPerColumn, index);
      const std::vector<double> some(all.data() + range.begin, all.data() + range.end);
      sources_[slot].thresholds.push_back({some, CutSearch(some)});
    }
  }
}

ReplayStep ByteColumns::place(const Tree& tree, const Node& node, size_t slot) {
  Source& source = sources_[slot];
  if (node.categories > 0) return place_categorical(tree, node, source);
  Thresholds& own =
      *std::partition_point(source.thresholds.begin(), source.thresholds.end(),
                            [&](const Thresholds& t) { return t.cuts.back() < node.threshold; });
  uint32_t& column = own.column[node.default_left != 0 ? 1 : 0];
  if (column == kNone) column = size_++;
  const auto rank = std::lower_bound(own.cuts.begin(), own.cuts.end(), node.threshold) - own.cuts.begin();
  return {column, UINT32_MAX, repeat_byte(rank), 0};
}

ReplayStep ByteColumns::place_categorical(const Tree& tree, const Node& node, Source& source) {
  const uint32_t* listed = &tree.categories[node.first_category];
  std::vector<uint32_t> key(listed, listed + node.categories);
  key.push_back(node.default_left);
  const auto [entry, is_new] = source.placed.try_emplace(std::move(key));
  if (!is_new) return entry->second;
  if (source.bits.empty() || source.bits.back().splits == 8) {
    source.bits.push_back({std::vector<uint8_t>(source.codes + 1), size_++, 0});
  }
  CategoryBits& bits = source.bits.back();
  const uint8_t bit = 1U << bits.splits++;
  if (node.default_left == 0) {
    for (uint8_t& byte : bits.by_code) byte |= bit;
  }
  for (size_t i = 0; i < node.categories; ++i) bits.by_code[listed[i]] ^= bit;
  return entry->second = {bits.column, repeat_byte(bit), 0, 0};
}

void ByteColumns::encode(size_t slot, const Values& values, size_t count, uint8_t* block) const {
  const Source& source = sources_[slot];
  for (const Thresholds& thresholds : source.thresholds) {
    const uint8_t* complete = nullptr;  // a twin in which nothing was missing
    for (size_t side = 0; side < 2; ++side) {
      if (thresholds.column[side] == kNone) continue;
      uint8_t* column = block + thresholds.column[side] * kReplayRows;
      if (complete != nullptr) {
        std::memcpy(column, complete, count);
      } else if (!thresholds.search.find(values, count, kMissingByte[side], column)) {
        complete = column;
      }
    }
  }
  if (source.bits.empty()) return;
  std::array<uint16_t, kReplayRows> codes;
  for (size_t row = 0; row < count; ++row) codes[row] = code_of(values[row], source.codes);
  for (const CategoryBits& bits : source.bits) {
    uint8_t* column = block + bits.column * kReplayRows;
    const uint8_t* by_code = bits.by_code.data();
#pragma GCC unroll 8
    for (size_t row = 0; row < count; ++row) column[row] = by_code[codes[row]];
  }
}

void ByteColumns::encode_one(size_t slot, double value, uint8_t* row) const {
  const Source& source = sources_[slot];
  for (const Thresholds& thresholds : source.thresholds) {
    const auto rank =
        std::lower_bound(thresholds.cuts.begin(), thresholds.cuts.end(), value) - thresholds.cuts.begin();
    for (size_t side = 0; side < 2; ++side) {
      if (thresholds.column[side] == kNone) continue;
      row[thresholds.column[side] * kReplayRows] = std::isnan(value) ? kMissingByte[side] : rank;
    }
  }
  for (const CategoryBits& bits : source.bits)
    row[bits.column * kReplayRows] = bits.by_code[code_of(value, source.codes)];
}

}  // namespace fastboost
