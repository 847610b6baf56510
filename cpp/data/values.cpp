#include "data/values.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "base/sort.hpp"

namespace fastboost {
namespace {

constexpr size_t kTile = 128;
constexpr size_t kSamplePerBin = 64;
constexpr size_t kMinSample = 16384;

void add_zeros(ValueCounts& found, size_t zeros) {
  if (zeros == 0) return;
  const auto at = std::lower_bound(found.values.begin(), found.values.end(), 0.0) - found.values.begin();
  if (found.values.begin() + at == found.values.end() || found.values[at] != 0) {
    found.values.insert(found.values.begin() + at, 0.0);
    found.counts.insert(found.counts.begin() + at, 0);
  }
  found.counts[at] += zeros;
}

// A hash table that gives up beyond `limit` distinct non-zero values.
class Tally {
 public:
  Tally(size_t limit, size_t stored)
      : limit_(limit), bits_(bit_width(std::min(limit, stored) + kTile) + 1), slots_(size_t{1} << bits_) {
    claim(0.0);
  }

  [[nodiscard]] bool overflowed() const { return used_.size() > limit_ + 1; }

  // At most kTile values.
  void add(const Values& values, Range range) {
    for_values(values, range, [this](double value) {
      if (std::isnan(value)) {
        ++missing_;
      } else {
        ++claim(value).count;
      }
    });
  }

  [[nodiscard]] ValueCounts result() {
    std::sort(used_.begin(), used_.end(), [](const Slot* a, const Slot* b) { return a->key < b->key; });
    ValueCounts found;
    found.missing = missing_;
    for (const Slot* slot : used_) {
      if (slot->count == 0) continue;
      found.values.push_back(key_value(slot->key));
      found.counts.push_back(slot->count);
    }
    return found;
  }

 private:
  struct Slot {
    uint64_t key = 0;  // no number has this key
    size_t count = 0;
  };

  Slot& claim(double value) {
    const uint64_t key = sort_key(value);
    size_t at = (key ^ key >> 32) * 0x9E3779B97F4A7C15 >> (64 - bits_);
    while (slots_[at].key != key) {
      if (slots_[at].key == 0) {
        slots_[at].key = key;
        used_.push_back(&slots_[at]);
      } else {
        at = (at + 1) & (slots_.size() - 1);
      }
    }
    return slots_[at];
  }

  size_t limit_;
  int bits_;
  std::vector<Slot> slots_;
  std::vector<Slot*> used_;
  size_t missing_ = 0;
};

// Values to be sorted.
class Draw {
 public:
  explicit Draw(size_t size) { keys_.reserve(size); }

  void add(double value) {
    if (std::isnan(value)) {
      ++missing_;
    } else if (value == 0) {
      ++zeros_;
    } else {
      keys_.push_back(sort_key(value));
    }
  }

  void add(const Column& column, const Row* rows, size_t count) {
    if (!column.sparse) {
      for (size_t i = 0; i < count; ++i) add(column.values[rows[i]]);
      return;
    }
    for (size_t i = 0, index = 0; i < count; ++i) {
      index = column.first_from(rows[i], index);
      add(index < column.stored && column.row(index) == rows[i] ? column.values[index] : 0.0);
    }
  }

  // `rows` are those of the whole column.
  ValueCounts result(size_t rows) && {
    const bool sampled = keys_.size() + missing_ + zeros_ < rows;
    std::vector<uint64_t> keys = std::move(keys_);
    std::vector<uint64_t> spare(keys.size());
    radix_sort(keys.data(), keys.size(), spare.data(), [](uint64_t key) { return key; });
    ValueCounts found{std::vector<double>(keys.size()), std::vector<size_t>(keys.size()), missing_, sampled};
    size_t distinct = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      found.values[distinct] = key_value(keys[i]);
      ++found.counts[distinct];
      distinct += i + 1 == keys.size() || keys[i + 1] != keys[i] ? 1 : 0;
    }
    found.values.resize(distinct);
    found.counts.resize(distinct);
    add_zeros(found, zeros_);
    return found;
  }

 private:
  std::vector<uint64_t> keys_;
  size_t missing_ = 0;
  size_t zeros_ = 0;
};

std::vector<Tally> tally(const Table& table, const std::vector<size_t>& columns, size_t limit) {
  std::vector<Tally> tallies;
  tallies.reserve(columns.size());
  for (const size_t c : columns) tallies.emplace_back(limit, table.columns[c].stored);
  bool busy = true;
  for (size_t index = 0; busy; ++index) {
    busy = false;
    for (size_t i = 0; i < tallies.size(); ++i) {
      const Column& column = table.columns[columns[i]];
      if (tallies[i].overflowed() || index * kTile >= column.stored) continue;
      tallies[i].add(column.values, tile(column.stored, kTile, index));
      busy = true;
    }
  }
  return tallies;
}

std::vector<Draw> draw_sample(const Table& table, const std::vector<size_t>& columns, size_t max_bins) {
  std::vector<Draw> draws;
  if (columns.empty()) return draws;
  const std::vector<Row> rows = sampled_rows(table.rows, max_bins);
  for (size_t i = 0; i < columns.size(); ++i) draws.emplace_back(rows.size());
  for (size_t begin = 0; begin < rows.size(); begin += kTile) {
    for (size_t i = 0; i < columns.size(); ++i) {
      draws[i].add(table.columns[columns[i]], &rows[begin], std::min(kTile, rows.size() - begin));
    }
  }
  return draws;
}

}  // namespace

std::vector<Row> sampled_rows(size_t rows, size_t max_bins) {
  const size_t least = std::max(kMinSample, kSamplePerBin * max_bins);
  std::vector<Row> sample;
  for_sampled_rows(rows, std::clamp(rows / 4, least, 4 * least),
                   [&](size_t row) { sample.push_back(static_cast<Row>(row)); });
  return sample;
}

ValueCounts count_all(const Column& column, size_t rows) {
  Draw draw(0);
  for_values(column.values, {0, column.stored}, [&](double value) { draw.add(value); });
  ValueCounts found = std::move(draw).result(column.stored);
  add_zeros(found, rows - column.stored);
  return found;
}

void count_few(const Table& table, const std::vector<size_t>& columns, size_t max_bins,
               const std::function<void(size_t, const ValueCounts*)>& use) {
  std::vector<Tally> tallies = tally(table, columns, most_counted(max_bins));
  for (size_t i = 0; i < columns.size(); ++i) {
    if (tallies[i].overflowed()) {
      use(columns[i], nullptr);
      continue;
    }
    ValueCounts found = tallies[i].result();
    add_zeros(found, table.rows - table.columns[columns[i]].stored);
    use(columns[i], &found);
  }
}

void count_values(const Table& table, Range columns, size_t max_bins, const UseValues& use) {
  std::vector<size_t> all(columns.size());
  std::iota(all.begin(), all.end(), columns.begin);
  std::vector<size_t> varied;
  count_few(table, all, max_bins, [&](size_t c, const ValueCounts* found) {
    found != nullptr ? use(c, *found) : varied.push_back(c);
  });
  std::vector<Draw> draws = draw_sample(table, varied, max_bins);
  for (size_t i = 0; i < varied.size(); ++i) {
    ValueCounts found = std::move(draws[i]).result(table.rows);
    if (misses_most(found, max_bins)) found = count_all(table.columns[varied[i]], table.rows);
    use(varied[i], found);
  }
}

}  // namespace fastboost
