#include "grow/histogram_splitter.hpp"

#include "base/profile.hpp"
#include "grow/agreement.hpp"

namespace fastboost {
namespace {

constexpr size_t kWaveBytes = size_t{8} << 20;  // of histograms built in one job
constexpr size_t kKeepAnyBytes = size_t{16} << 20;
constexpr size_t kKeepNoneBytes = size_t{1} << 30;
constexpr double kParallelWork = 6000;  // in histogram updates
// Cells that are filled already must move to the core that reads them, which is slow if it is a distant one.
constexpr double kParallelFilledWork = 40'000;

// All workers must group the features alike.
size_t all_threads(const Workplace& place) {
  Word most = 0;
  for (const Message& own : place.reducer.gather({place.team.size()}))
    most = std::max(most, MessageReader(own).next());
  return most * place.reducer.workers();
}

}  // namespace

HistogramSplitter::HistogramSplitter(const BinnedData& data, const SplitRules& rules, const Workplace& place,
                                     bool subtract)
    : data_(data),
      place_(place),
      subtract_(subtract),
      candidates_(data, all_threads(place)),
      partition_(data, place),
      builder_(data, candidates_, partition_, place),
      pool_(candidates_.size()) {
  data.distrust();
  searches_.reserve(place.team.size());
  for (size_t thread = 0; thread < place.team.size(); ++thread)
    searches_.emplace_back(data, candidates_, rules);
}

std::vector<Sums> HistogramSplitter::start(const Gradients& gradients, const Encoding& encoding,
                                           const uint8_t* allowed) {
  std::vector<Sums> total = gradients.quantize(encoding, words_.reserve(data_.rows() * encoding.width));
  partition_.start(gradients.in_bag());
  builder_.start(encoding, words_.data(), allowed);
  pool_.start(encoding.outputs);
  pool_.cover(1);
  parents_.clear();
  query_of_.clear();
  return total;
}

void HistogramSplitter::apply(const Sapling& tree, const std::vector<NodeId>& parents) {
  partition_.prepare(tree, parents);
  pool_.cover(tree.size());
  for (const NodeId parent : parents_) pool_.release(parent);
  parents_ = parents;
}

// A small tree is applied to all rows anew in less time than its last splits and their scatter would take.
void HistogramSplitter::find_leaves(const Sapling& grown, const Tree& tree, NodeId* leaves) {
  if (routes_quickly(data_, tree)) {
    route(tree, leaves);
  } else {
    partition_.find_leaves(grown, leaves);
  }
}

void HistogramSplitter::plan(const Sapling& tree, const std::vector<Query>& queries) {
  queries_ = queries.data();
  shared_ = queries[0].count > 1;
  query_of_.resize(tree.size(), kNone);
  best_.clear();
  for (uint32_t q = 0; q < queries.size(); ++q) {
    for (NodeId node = queries[q].first; node < queries[q].first + queries[q].count; ++node) {
      if (tree.count(node) > 0) query_of_[node] = q;
    }
    best_.insert(best_.end(), place_.team.size(), {{queries[q].least_gain, 0, SIZE_MAX}});
  }
  families_.clear();
  if (tree.size() == 1 && query_of_[0] != kNone) families_.push_back({0, kNone});
  for (const NodeId parent : parents_) {
    const NodeId left = tree[parent].left;
    const NodeId small = tree.count(left) <= tree.count(left + 1) ? left : left + 1;
    const NodeId large = Sapling::sibling(small);
    if (pool_.holds(parent) && query_of_[large] != kNone) {
      pool_.transfer(parent, large);
      families_.push_back({small, large});
      continue;
    }
    pool_.release(parent);
    for (const NodeId child : {small, large}) {
      if (query_of_[child] != kNone) families_.push_back({child, kNone});
    }
  }
}

void HistogramSplitter::evaluate(Sapling& tree, const std::vector<Query>& queries) {
  if (candidates_.size() == 0) return;
  plan(tree, queries);
  const size_t most =
      std::max<size_t>(1, kWaveBytes / (candidates_.size() * sizeof(Word) * tree.encoding().outputs));
  const auto by_shard = [&](size_t i) { return builder_.prefers_shards(tree, families_[i].built); };
  for (Range wave; wave.end < families_.size();) {
    wave = {wave.end, wave.end + 1};
    const bool from_shards = by_shard(wave.begin);
    const size_t limit = from_shards ? builder_.nodes_per_pass() : most;
    while (wave.end < families_.size() && wave.size() < limit && by_shard(wave.end) == from_shards)
      ++wave.end;
    run(tree, wave, from_shards);
    for (size_t i = wave.begin; i < wave.end; ++i) {
      const auto [built, derived] = families_[i];
      if (derived != kNone && tree.encoding().packs(tree.count(derived))) pool_.release(derived, 1);
      if (shared_) continue;
      conclude(tree, built);
      if (derived != kNone) conclude(tree, derived);
    }
  }
  if (shared_) search_shared(tree, queries[0]);
  if (place_.reducer.workers() == 1) return;
  std::vector<Winner> winners(queries.size());
  for (size_t query = 0; query < queries.size(); ++query) winners[query] = winner(query);
  agree_on_splits(tree, queries, winners, place_.reducer);
  for (size_t query = 0; query < queries.size() && !shared_; ++query)
    release_unless_needed(tree, queries[query].first);
}

void HistogramSplitter::run(const Sapling& tree, Range families, bool from_shards) {
  double work = 0;
  filled_.clear();
  for (size_t i = families.begin; i < families.end; ++i) {
    const int64_t count = tree.count(families_[i].built);
    pool_.acquire(families_[i].built, tree.encoding().packs(count));
    filled_.push_back(families_[i].built);
    work += static_cast<double>(count) * builder_.updates_per_row() +
            2 * static_cast<double>(candidates_.size() * tree.encoding().outputs);
  }
  if (from_shards) builder_.fill_shards(tree, filled_);
  partition_.catch_up();
  const Range groups = builder_.own_groups();
  const auto task = [&](size_t index, size_t thread) {
    const size_t group = groups.begin + index / families.size();
    const Family& family = families_[families.begin + index % families.size()];
    builder_.build(tree, family.built, group,
                   from_shards ? std::optional(index % families.size()) : std::nullopt,
                   pool_.of(family.built), thread);
    const PhaseTimer timer(Phase::kScan);
    search_alone(tree, family.built, group, thread);
    if (family.derived == kNone) return;
    derive(tree, family, candidates_.groups()[group].positions);
    search_alone(tree, family.derived, group, thread);
  };
  place_.team.for_each(groups.size() * families.size(), task,
                       work >= (from_shards ? kParallelFilledWork : kParallelWork));
}

// The derived node holds its parent's planes.
void HistogramSplitter::derive(const Sapling& tree, const Family& family, Range positions) const {
  const Encoding& encoding = tree.encoding();
  const bool from_packed = pool_.packed(family.derived);
  for (size_t k = 0; k < encoding.outputs; ++k) {
    const Planes& whole = pool_.of(family.derived)[k];
    const Planes& part = pool_.of(family.built)[k];
    if (from_packed == pool_.packed(family.built)) {
      for (size_t p = 0; p < (from_packed ? 1U : 3U); ++p) {
        kernels().subtract(whole.plane[p] + positions.begin, part.plane[p] + positions.begin,
                           positions.size());
      }
    } else {
      kernels().unpack(part.plane[0] + positions.begin, 1, encoding.packing, -1, whole, positions);
    }
    if (!from_packed && encoding.packs(tree.count(family.derived)))
      kernels().pack(whole, encoding.packing, positions);
  }
}

ScanNode HistogramSplitter::scan_node(const Sapling& tree, NodeId node) const {
  ScanNode view = tree.scan_node(node);
  view.left = pool_.of(node);
  view.packed = tree.encoding().packs(tree.count(node));
  return view;
}

void HistogramSplitter::search_alone(const Sapling& tree, NodeId node, size_t group, size_t thread) {
  const uint32_t query = query_of_[node];
  if (shared_ || query == kNone) return;
  const ScanNode view = scan_node(tree, node);
  searches_[thread].improve(tree.criterion(), {&view, 1}, queries_[query].allowed, group,
                            best_[query * place_.team.size() + thread].winner);
}

Winner HistogramSplitter::winner(size_t query) const {
  const Best* own = &best_[query * place_.team.size()];
  return std::min_element(own, own + place_.team.size(),
                          [](const Best& a, const Best& b) { return beats(a.winner, b.winner); })
      ->winner;
}

// Beyond a small allowance, a histogram is kept only if that saves more updates than it has words. Memory
// is then in proportion to the data, however many leaves a tree has.
bool HistogramSplitter::worth_keeping(int64_t count) const {
  if (!subtract_ || pool_.bytes_in_use() > kKeepNoneBytes) return false;
  return pool_.bytes_in_use() <= kKeepAnyBytes || pays_per_batch() ||
         static_cast<double>(count) * builder_.updates_per_row() >= static_cast<double>(candidates_.size());
}

void HistogramSplitter::conclude(Sapling& tree, NodeId node) {
  const uint32_t query = query_of_[node];
  const Winner best = query == kNone ? Winner{0, 0, SIZE_MAX} : winner(query);
  if (best.position != SIZE_MAX) {
    const ScanNode view = scan_node(tree, node);
    tree[node].split = searches_[0].describe(tree.criterion(), {&view, 1}, best, tree.left_sums(node));
  }
  // Another worker may yet find a split.
  if (query == kNone || place_.reducer.workers() == 1) release_unless_needed(tree, node);
}

void HistogramSplitter::release_unless_needed(const Sapling& tree, NodeId node) {
  if (tree[node].split.feature < 0 || !worth_keeping(tree.count(node))) pool_.release(node);
}

void HistogramSplitter::search_shared(Sapling& tree, const Query& query) {
  std::vector<NodeId> ids;
  std::vector<ScanNode> views;
  for (NodeId node = query.first; node < query.first + query.count; ++node) {
    if (tree.count(node) == 0) {
      pool_.release(node);
      continue;
    }
    ids.push_back(node);
    views.push_back(scan_node(tree, node));
  }
  const SearchNodes nodes{views.data(), views.size()};
  const Range groups = builder_.own_groups();
  place_.team.for_each(groups.size(), [&](size_t index, size_t thread) {
    const PhaseTimer timer(Phase::kScan);
    searches_[thread].improve(tree.criterion(), nodes, query.allowed, groups.begin + index,
                              best_[thread].winner);
  });
  if (winner(0).position == SIZE_MAX) return;
  const size_t outputs = tree.encoding().outputs;
  std::vector<Sums> left(ids.size() * outputs);
  const Split split = searches_[0].describe(tree.criterion(), nodes, winner(0), left.data());
  for (size_t i = 0; i < ids.size(); ++i) {
    std::copy_n(&left[i * outputs], outputs, tree.left_sums(ids[i]));
    if (!subtract_) pool_.release(ids[i]);
  }
  for (NodeId node = query.first; node < query.first + query.count; ++node) tree[node].split = split;
}

}  // namespace fastboost
