#include "data/value_sketch.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "base/profile.hpp"
#include "base/sort.hpp"

namespace fastboost {
namespace {

constexpr size_t kTogether = 16;  // columns: a cache line of a row-major float32 table

ValueCounts merged(const ValueCounts& a, const ValueCounts& b) {
  ValueCounts both{{}, {}, a.missing + b.missing, false};
  for (size_t i = 0, j = 0; i < a.values.size() || j < b.values.size();) {
    const bool from_a = j == b.values.size() || (i < a.values.size() && a.values[i] <= b.values[j]);
    const bool from_b = i == a.values.size() || (j < b.values.size() && b.values[j] <= a.values[i]);
    both.values.push_back(from_a ? a.values[i] : b.values[j]);
    both.counts.push_back((from_a ? a.counts[i++] : 0) + (from_b ? b.counts[j++] : 0));
  }
  return both;
}

bool is_row_major(const Table& table) {
  const Values first = table.columns[0].values;
  for (size_t c = 0; c < table.columns.size(); ++c) {
    const Values own = table.columns[c].values;
    if (table.columns[c].sparse || own.is_double != first.is_double || own.stride != first.stride ||
        own.data != Values{first.data, 1, first.is_double}.from(c).data) {
      return false;
    }
  }
  return true;
}

// By column, of which only the `wanted` need be right. The table is read in the order in which it lies.
std::vector<uint32_t> find_nan(const Table& table, const std::vector<size_t>& wanted, Team& team) {
  const size_t width = table.columns.size();
  std::vector<uint32_t> found(team.size() * width);
  if (wanted.empty() || !is_row_major(table)) {
    team.for_each(wanted.size(), [&](size_t i, size_t) {
      const Column& column = table.columns[wanted[i]];
      uint32_t any = 0;
      for_values(column.values, {0, column.stored}, [&](auto value) { any |= std::isnan(value) ? 1 : 0; });
      found[wanted[i]] = any;
    });
    return found;
  }
  team.for_each(team.size(), [&](size_t share, size_t) {
    std::vector<uint32_t> own(width);
    const Range rows = piece(table.rows, team.size(), share);
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const Values first = table.columns[0].values.from(row);
      for_values({first.data, 1, first.is_double}, {0, width},
                 [at = own.data()](auto value) mutable { *at++ |= std::isnan(value) ? 1 : 0; });
    }
    std::copy(own.begin(), own.end(), &found[share * width]);
  });
  for (size_t i = width; i < found.size(); ++i) found[i % width] |= found[i];
  return found;
}

}  // namespace

ValueSketch::ValueSketch(size_t columns, size_t max_bins) : max_bins_(max_bins), summaries_(columns) {
  require(max_bins >= 2 && max_bins <= kMaxBins, "max_bin must be between 2 and 65535");
}

// `more` is null where it has too many values to count.
void ValueSketch::absorb(Summary& summary, const ValueCounts* more) const {
  if (more != nullptr) summary.found = merged(summary.found, *more);
  summary.has_missing |= summary.found.missing > 0;
  const std::vector<double>& values = summary.found.values;
  const size_t zeros = std::binary_search(values.begin(), values.end(), 0.0) ? 1 : 0;
  if (summary.state == State::kCounting &&
      (more == nullptr || values.size() - zeros > most_counted(max_bins_))) {
    summary = {State::kVaried, summary.has_missing, {}};
  }
}

void ValueSketch::insert_zero_columns(const ColumnIndices& old_columns, const ColumnIndices& new_columns) {
  Summary zeros;
  if (row_count_ > 0) zeros.found = {{0.0}, {row_count_}, 0, false};
  std::vector<Summary> summaries;
  summaries.reserve(new_columns.size());
  size_t old_index = 0;
  for (const uint32_t column : new_columns) {
    if (old_index < old_columns.size() && old_columns[old_index] == column) {
      summaries.push_back(std::move(summaries_[old_index++]));
    } else {
      summaries.push_back(zeros);
    }
  }
  summaries_ = std::move(summaries);
}

void ValueSketch::add(const Table& part, Team& team) {
  require(part.columns.size() == summaries_.size(), "a part has another number of columns");
  row_count_ += part.rows;
  team.for_each(ceil_div(summaries_.size(), kTogether), [&](size_t task, size_t) {
    const PhaseTimer timer(Phase::kBin);
    const Range columns = tile(summaries_.size(), kTogether, task);
    std::vector<size_t> counted;
    for (size_t c = columns.begin; c < columns.end; ++c) {
      if (summaries_[c].state == State::kCounting) counted.push_back(c);
      if (summaries_[c].state != State::kCountingAll) continue;
      const ValueCounts found = count_all(part.columns[c], part.rows);
      absorb(summaries_[c], &found);
    }
    count_few(part, counted, max_bins_,
              [&](size_t c, const ValueCounts* found) { absorb(summaries_[c], found); });
  });
  std::vector<size_t> unsure;
  for (size_t c = 0; c < summaries_.size(); ++c) {
    if (summaries_[c].state == State::kVaried && !summaries_[c].has_missing) unsure.push_back(c);
  }
  const std::vector<uint32_t> found = find_nan(part, unsure, team);
  for (const size_t c : unsure) summaries_[c].has_missing = found[c] != 0;
}

void ValueSketch::merge(const Reducer& reducer) {
  if (!reducer.splits_rows()) return;
  Message mine;
  for (const Summary& own : summaries_) {
    if (own.state == State::kDone) continue;
    mine.insert(mine.end(), {Word{own.state == State::kVaried}, Word{own.has_missing}, own.found.missing,
                             own.found.values.size()});
    for (const double value : own.found.values) mine.push_back(sort_key(value));
    mine.insert(mine.end(), own.found.counts.begin(), own.found.counts.end());
  }
  const std::vector<Message> all = reducer.gather(mine);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    if (rank == reducer.rank()) continue;
    MessageReader theirs(all[rank]);
    for (Summary& own : summaries_) {
      if (own.state == State::kDone) continue;
      const Word* head = theirs.take(4);
      const Word* keys = theirs.take(head[3]);
      const Word* counts = theirs.take(head[3]);
      ValueCounts found{std::vector<double>(head[3]), {counts, counts + head[3]}, head[2], false};
      std::transform(keys, keys + head[3], found.values.begin(), key_value);
      own.has_missing |= head[1] != 0;
      if (own.state != State::kVaried) absorb(own, head[0] != 0 ? nullptr : &found);
    }
  }
}

bool ValueSketch::take_sample(const Table& sample, size_t all_rows, Team& team) {
  require(sample.columns.size() == summaries_.size(), "the sample has another number of columns");
  team.for_each(summaries_.size(), [&](size_t c, size_t) {
    Summary& own = summaries_[c];
    if (std::exchange(own.state, State::kDone) != State::kVaried) return;
    own.found = count_all(sample.columns[c], sample.rows);
    own.found.sampled = sample.rows < all_rows;
    if (misses_most(own.found, max_bins_)) own = {State::kCountingAll, own.has_missing, {}};
  });
  return std::any_of(summaries_.begin(), summaries_.end(),
                     [](const Summary& own) { return own.state != State::kDone; });
}

Layout ValueSketch::layout(const Table& sample, const std::vector<size_t>& levels, size_t all_rows,
                           BundleOptions options, Team& team) const {
  check_shape(all_rows, summaries_.size(), levels, max_bins_);
  std::vector<Feature> features(summaries_.size());
  team.for_each(features.size(), [&](size_t c, size_t) {
    features[c] = feature_from(summaries_[c].found, levels[c], max_bins_, all_rows);
    features[c].has_missing = summaries_[c].has_missing;
  });
  BinnedColumns binned = bin_columns_as(sample, features, all_rows, team);
  // What varies must be kept, whether or not it does in the sample.
  for (size_t c = 0; c < features.size(); ++c) {
    size_t& uncommon = binned.features[c].uncommon;
    uncommon = features[c].uncommon == all_rows
                   ? sample.rows
                   : std::max<size_t>(uncommon, features[c].uncommon > 0 ? 1 : 0);
  }
  options.min_rows = 1;
  options.from_sample = true;
  std::vector<Bundle> bundles = plan_bundles(binned, options);
  return make_layout(all_rows, std::move(features), std::move(bundles));
}

}  // namespace fastboost
