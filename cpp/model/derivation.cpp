#include "model/derivation.hpp"

#include <array>

#include "base/errors.hpp"

namespace fastboost {

void Combination::find_keys(const Table& table, Range rows, uint64_t* keys) const {
  std::fill_n(keys, rows.size(), 0);
  for (size_t i = 0; i < sources.size(); ++i) {
    const Values codes = table.columns[sources[i]].values.from(rows.begin);
    const auto known = static_cast<double>(sizes[i]);
    for (size_t row = 0; row < rows.size(); ++row) {
      const double code = codes[row];
      keys[row] = keys[row] * (sizes[i] + 1) + static_cast<int64_t>(code >= 0 && code < known ? code : known);
    }
  }
}

size_t Derivation::LookUp::place(uint64_t key) const {
  size_t at = key * 0x9E3779B97F4A7C15 >> (65 - bit_width(index.size()));
  while (index[at].key != key && index[at].key != UINT64_MAX) at = (at + 1) & (index.size() - 1);
  return at;
}

void Derivation::add(Combination combination, const std::vector<uint64_t>& keys, std::vector<float> values,
                     size_t features) {
  require(features > 0 && combination.sources.size() == combination.sizes.size() &&
              values.size() >= features * (keys.size() + 1),
          "a derived feature's table is too small");
  const size_t levels = values.size() / features;
  LookUp table{std::move(combination), {}, std::move(values), levels};
  if (!keys.empty()) table.index.resize(size_t{2} << bit_width(keys.size()), {UINT64_MAX, levels - 1});
  for (size_t level = 0; level < keys.size(); ++level)
    table.index[table.place(keys[level])] = {keys[level], level};
  tables_.push_back(std::move(table));
  features_ += features;
}

void Derivation::check(const Table& table) const {
  for (const LookUp& own : tables_) {
    for (const uint32_t source : own.combination.sources) {
      require(source < table.columns.size() && !table.columns[source].sparse, "X lacks a categorical column");
    }
  }
}

void Derivation::derive(const Table& table, Range rows, float* out, size_t stride) const {
  constexpr size_t kTogether = 512;
  std::array<uint64_t, kTogether> levels;
  for (const LookUp& own : tables_) {
    const size_t features = own.values.size() / own.levels;
    for (size_t begin = rows.begin; begin < rows.end; begin += kTogether) {
      const size_t count = std::min(kTogether, rows.end - begin);
      own.combination.find_keys(table, {begin, begin + count}, levels.data());
      for (size_t i = 0; i < count; ++i) {
        levels[i] = own.index.empty() ? std::min<size_t>(levels[i], own.levels - 1)
                                      : own.index[own.place(levels[i])].level;
      }
      for (size_t feature = 0; feature < features; ++feature) {
        const float* values = &own.values[feature * own.levels];
        for (size_t i = 0; i < count; ++i) out[feature * stride + begin + i] = values[levels[i]];
      }
    }
    out += features * stride;
  }
}

}  // namespace fastboost
