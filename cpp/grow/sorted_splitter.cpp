#include "grow/sorted_splitter.hpp"

#include <cstring>
#include <numeric>

#include "base/errors.hpp"
#include "base/profile.hpp"

namespace fastboost {
namespace {

constexpr std::array<uint8_t, 2> kOnesLeft{0, 0xFF};
constexpr size_t kSpareGap = 64;  // a vector may be stored past the end of each half
constexpr int64_t kParallelRows = 256;
constexpr size_t kFewRows = 256;

}  // namespace

SortedSplitter::SortedSplitter(const SortedColumns& data, size_t max_bins, const SplitRules& rules,
                               const Workplace& place)
    : data_(data),
      place_(place),
      blocks_(data.blocks.size()),
      went_left_(data.table.rows),
      longest_(data.table.rows),
      spares_(place.team.size()) {
  plain_.rows = Buffer<Row>(data.table.rows);
  homes_.resize(data.table.columns.size());
  for (uint32_t b = 0; b < blocks_.size(); ++b) {
    longest_ = std::max(longest_, data.blocks[b].rows.size());
    for (uint32_t i = 0; i < data.blocks[b].ids.size(); ++i) homes_[data.blocks[b].ids[i]] = {b, i};
  }
  for (Buffer<Row>& spare : spares_) spare = Buffer<Row>(2 * longest_ + kSpareGap);
  searches_.reserve(place.team.size());
  for (size_t thread = 0; thread < place.team.size(); ++thread) searches_.emplace_back(rules, max_bins);
}

std::vector<uint8_t> SortedSplitter::varying() const {
  std::vector<uint8_t> varying(homes_.size());
  for (size_t f = 0; f < homes_.size(); ++f) varying[f] = homes_[f].block != UINT32_MAX ? 1 : 0;
  return varying;
}

std::vector<Sums> SortedSplitter::start(const Gradients& gradients, const Encoding& encoding,
                                        const uint8_t* allowed) {
  require(place_.reducer.workers() == 1, "presorted splits cannot be distributed");
  const size_t rows = data_.table.rows;
  gradients_ = &gradients;
  in_bag_ = gradients.in_bag();
  moved_.clear();
  std::iota(plain_.rows.data(), plain_.rows.data() + rows, 0);
  const size_t kept = in_bag_ == nullptr ? rows
                                         : kernels().partition(plain_.rows.data(), rows, in_bag_, false,
                                                               kOnesLeft.data(), spares_[0].data());
  plain_.runs.assign(1, {0, kept});
  for (size_t b = 0; b < blocks_.size(); ++b) {
    blocks_[b].in_use = allowed == nullptr || next_allowed(b, data_.blocks[b].ids[0], allowed) != SIZE_MAX;
  }
  return gradients.quantize(encoding, words_.reserve(rows * encoding.width));
}

bool SortedSplitter::pure(NodeId node) const {
  const Range run = plain_.runs[node];
  const Row first = plain_.rows[run.begin];
  return std::all_of(&plain_.rows[run.begin], &plain_.rows[run.end], [&](Row row) {
    return std::all_of(gradients_->views().begin(), gradients_->views().end(), [&](const GradientView& view) {
      const Values gradient{view.gradient, 1, view.is_double};
      const double own = gradient[row] * hessian_of(view, first);
      return std::abs(own - gradient[first] * hessian_of(view, row)) <= 1e-15 * std::abs(own);
    });
  });
}

size_t SortedSplitter::partition(Entries& entries, Range run, const uint8_t* goes_left, size_t thread) {
  Row* spare = spares_[thread].data();
  return kernels().partition_keyed(&entries.rows[run.begin], &entries.keys[run.begin], run.size(), goes_left,
                                   spare, spare + longest_ + kSpareGap);
}

void SortedSplitter::load(size_t block, size_t thread) {
  const SortedBlock& source = data_.blocks[block];
  Entries& own = blocks_[block];
  const size_t size = source.rows.size();
  std::copy_n(source.rows.data(), size, own.rows.reserve(size));
  std::copy_n(source.keys.data(), size, own.keys.reserve(size));
  own.runs.assign(1, {0, in_bag_ == nullptr ? size : partition(own, {0, size}, in_bag_, thread)});
}

// Finding a row in a sparse column takes a search, so the node's own entries for it decide instead.
size_t SortedSplitter::split_rows(const Split& split, NodeId parent, size_t thread) {
  const Test test = test_of(split);
  const Column& column = data_.table.columns[split.feature];
  const auto [block, index] = homes_[split.feature];
  const SortedFeature* feature = &data_.blocks[block].features[index];
  const size_t count = plain_.runs[parent].size();
  Row* __restrict rows = &plain_.rows[plain_.runs[parent].begin];
  uint8_t* __restrict went_left = went_left_.data();
  if (!column.sparse || data_.blocks[block].whole(data_.table.rows)) {
    const size_t left = partition_raw(column, test, rows, count, spares_[thread].data());
    for (size_t i = 0; i < count; ++i) went_left[rows[i]] = i < left ? 1 : 0;
    return left;
  }
  const uint8_t omitted = test.goes_left(feature->omits_zeros ? 0 : NAN) ? 1 : 0;
  for (size_t i = 0; i < count; ++i) went_left[rows[i]] = omitted;
  const Entries& entries = blocks_[block];
  const Range run = entries.runs[parent];
  const uint32_t* keys = entries.keys.data();
  for (size_t at = std::lower_bound(keys + run.begin, keys + run.end, feature->first_key) - keys;
       at < run.end && keys[at] <= feature->missing_key(); ++at) {
    went_left[entries.rows[at]] = test.goes_left(feature->value(entries.rows[at], keys[at])) ? 1 : 0;
  }
  return kernels().partition(rows, count, went_left, false, kOnesLeft.data(), spares_[thread].data());
}

// The blocks follow in evaluate, just before each is searched, and only where a child is asked about.
void SortedSplitter::apply(const Sapling& tree, const std::vector<NodeId>& parents) {
  plain_.runs.resize(tree.size());
  place_.team.for_each(parents.size(), [&](size_t i, size_t thread) {
    const PhaseTimer timer(Phase::kPartition);
    const Range run = plain_.runs[parents[i]];
    const size_t middle = run.begin + split_rows(tree[parents[i]].split, parents[i], thread);
    plain_.runs[tree[parents[i]].left] = {run.begin, middle};
    plain_.runs[tree[parents[i]].left + 1] = {middle, run.end};
  });
}

void SortedSplitter::split_runs(const Sapling& tree, Entries& entries, NodeId parent, size_t thread) {
  const PhaseTimer timer(Phase::kPartition);
  entries.runs.resize(std::max<size_t>(entries.runs.size(), tree[parent].left + 2));
  const Range run = entries.runs[parent];
  const size_t middle = run.begin + partition(entries, run, went_left_.data(), thread);
  entries.runs[tree[parent].left] = {run.begin, middle};
  entries.runs[tree[parent].left + 1] = {middle, run.end};
}

// The index of the block's first from `feature` on, or SIZE_MAX.
size_t SortedSplitter::next_allowed(size_t block, size_t feature, const uint8_t* allowed) const {
  for (const size_t end = data_.blocks[block].ids.back() + 1; feature < end; ++feature) {
    const void* found = std::memchr(allowed + feature, 1, end - feature);
    if (found == nullptr) break;
    feature = static_cast<const uint8_t*>(found) - allowed;
    if (homes_[feature].block == block) return homes_[feature].index;
  }
  return SIZE_MAX;
}

void SortedSplitter::search(const Sapling& tree, size_t block, size_t query, size_t thread) {
  const PhaseTimer timer(Phase::kScan);
  const Query& asked = queries_[query];
  const Entries& entries = blocks_[block];
  const SortedBlock& source = data_.blocks[block];
  const uint32_t* keys = entries.keys.data();
  const uint32_t* lasts = source.missing_keys.data();
  const Range run = entries.runs[asked.first];
  // The features that may be used and those that the node has entries of take turns to catch up with each
  // other.
  for (size_t begin = run.begin, index = 0; begin < run.end;) {
    if (lasts[index] < keys[begin])
      index = gallop(lasts + index, lasts + source.ids.size(), keys[begin]) - lasts;
    if (asked.allowed != nullptr && asked.allowed[source.ids[index]] == 0) {
      index = next_allowed(block, source.ids[index], asked.allowed);
      if (index == SIZE_MAX) return;
      begin = gallop(keys + begin, keys + run.end, lasts[index - 1] + 1) - keys;
      continue;
    }
    const size_t end = keys[run.end - 1] <= lasts[index]
                           ? run.end
                           : gallop(keys + begin, keys + run.end, lasts[index] + 1) - keys;
    searches_[thread].improve(tree.scan_node(asked.first),
                              {&source.features[index++], &entries.rows[begin], keys + begin, end - begin},
                              best_[query * place_.team.size() + thread].found);
    begin = end;
  }
}

void SortedSplitter::tabulate_keys() {
  keys_by_row_ = Buffer<uint32_t>(data_.table.rows * blocks_.size());
  place_.team.for_each(blocks_.size(), [&](size_t b, size_t) {
    const SortedBlock& block = data_.blocks[b];
    for (size_t i = 0; block.whole(data_.table.rows) && i < block.rows.size(); ++i)
      keys_by_row_[block.rows[i] * blocks_.size() + b] = block.keys[i];
  });
}

// Where nodes use only a few of the features, sorting a small node's rows by those costs less than keeping
// all features sorted on the way down.
void SortedSplitter::search_afresh(const Sapling& tree, size_t block, size_t query, size_t thread) {
  const SortedBlock& source = data_.blocks[block];
  const Query& asked = queries_[query];
  if (!source.whole(data_.table.rows) ||
      (asked.allowed != nullptr && asked.allowed[source.features[0].feature] == 0))
    return;
  const PhaseTimer timer(Phase::kScan);
  const Range run = plain_.runs[asked.first];
  const Row* own = &plain_.rows[run.begin];
  constexpr size_t kRoom = kFewRows + kSlack / sizeof(Row);
  std::array<uint32_t, kRoom> unsorted;
  std::array<uint32_t, 3 * kRoom> places;
  std::array<uint32_t, kRoom> keys;
  std::array<Row, kRoom> rows;
  for (size_t i = 0; i < run.size(); ++i) unsorted[i] = keys_by_row_[own[i] * blocks_.size() + block];
  kernels().rank(unsorted.data(), run.size(), places.data());
  for (size_t i = 0; i < run.size(); ++i) {
    rows[places[i]] = own[i];
    keys[places[i]] = unsorted[i];
  }
  searches_[thread].improve(tree.scan_node(asked.first),
                            {source.features.data(), rows.data(), keys.data(), run.size()},
                            best_[query * place_.team.size() + thread].found);
}

void SortedSplitter::search_block(const Sapling& tree, size_t block, const std::vector<Visit>& visits,
                                  size_t thread) {
  if (!blocks_[block].in_use) return;
  if (tree.size() == 1) load(block, thread);
  for (const auto [query, moves] : visits) {
    if (moves) split_runs(tree, blocks_[block], tree[queries_[query].first].parent, thread);
    search(tree, block, query, thread);
  }
}

void SortedSplitter::evaluate(Sapling& tree, const std::vector<Query>& queries) {
  require(queries[0].count == 1, "presorted splits cannot be shared by a level");
  queries_ = queries.data();
  if (tree.size() == 1 && queries[0].allowed != nullptr && keys_by_row_.empty()) tabulate_keys();
  best_.assign(queries.size() * place_.team.size(), {});
  for (size_t i = 0; i < best_.size(); ++i)
    best_[i].found.split.gain = queries[i / place_.team.size()].least_gain;
  for (SortedSearch& search : searches_) search.start(tree.criterion(), words_.data(), tree.encoding().width);
  moved_.resize(tree.size());
  std::vector<Visit> all;
  std::vector<Visit> large;
  std::vector<size_t> small;
  for (size_t q = 0; q < queries.size(); ++q) {
    const NodeId parent = tree[queries[q].first].parent;
    all.push_back({q, queries[q].first != 0 && std::exchange(moved_[parent], 1) == 0});
    const bool afresh =
        !keys_by_row_.empty() && queries[q].first != 0 && tree.count(parent) <= int64_t{kFewRows};
    afresh ? small.push_back(q) : large.push_back(all.back());
  }
  const auto task = [&](size_t index, size_t thread) {
    if (index < blocks_.size()) {
      search_block(tree, index, data_.blocks[index].whole(data_.table.rows) ? large : all, thread);
      return;
    }
    for (size_t block = 0; block < blocks_.size(); ++block)
      search_afresh(tree, block, small[index - blocks_.size()], thread);
  };
  place_.team.for_each(blocks_.size() + small.size(), task,
                       queries.size() > 2 || tree.count(tree[queries[0].first].parent) >= kParallelRows);
  for (size_t q = 0; q < queries.size(); ++q) conclude(tree, q);
}

void SortedSplitter::conclude(Sapling& tree, size_t query) {
  Best* own = &best_[query * place_.team.size()];
  SortedBest& best =
      std::min_element(own, own + place_.team.size(), [](const Best& a, const Best& b) {
        const Split& split = a.found.split;
        return split.gain > b.found.split.gain ||
               (split.gain == b.found.split.gain && b.found.follows(split.feature, a.found.second_list));
      })->found;
  if (best.split.feature < 0) return;
  const NodeId node = queries_[query].first;
  tree[node].split = std::move(best.split);
  std::copy(best.left.begin(), best.left.end(), tree.left_sums(node));
}

void SortedSplitter::find_leaves(const Sapling& grown, const Tree& /*tree*/, NodeId* leaves) {
  for (NodeId id = 0; id < grown.size(); ++id) {
    if (grown[id].left != 0) continue;
    for (size_t i = plain_.runs[id].begin; i < plain_.runs[id].end; ++i) leaves[plain_.rows[i]] = id;
  }
}

}  // namespace fastboost
