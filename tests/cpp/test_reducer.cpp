// Workers that share out the rows or the features in any way grow the tree of one that works alone. Here they
// are threads.
#include <cmath>
#include <filesystem>

#include "check.hpp"
#include "data/value_sketch.hpp"
#include "grow/histogram_splitter.hpp"
#include "grow/sampling.hpp"
#include "grow/tree_learner.hpp"

namespace fastboost {
namespace {

constexpr size_t kRows = 90'000;
constexpr size_t kFeatures = 5;
constexpr size_t kBins = 255;

class Mailroom {
 public:
  explicit Mailroom(size_t workers) : workers_(workers), boxes_(workers * workers) {}

  void exchange(size_t rank, std::vector<Message>& messages) {
    std::unique_lock lock(mutex_);
    for (size_t to = 0; to < workers_; ++to) boxes_[to * workers_ + rank].push_back(std::move(messages[to]));
    arrived_.notify_all();
    for (size_t from = 0; from < workers_; ++from) {
      std::deque<Message>& box = boxes_[rank * workers_ + from];
      arrived_.wait(lock, [&] { return !box.empty(); });
      messages[from] = std::move(box.front());
      box.pop_front();
    }
  }

 private:
  size_t workers_;
  std::vector<std::deque<Message>> boxes_;
  std::mutex mutex_;
  std::condition_variable arrived_;
};

struct Rows {
  std::vector<float> values;
  std::vector<double> gradient;
  std::vector<double> hessian;

  void add(size_t number) {
    Random random(number, Purpose::kTree);
    for (size_t f = 0; f < kFeatures; ++f)
      values.push_back(static_cast<float>(random.below(f == 0 ? 1 << 20 : 20)));
    const float* own = &values[values.size() - kFeatures];
    gradient.push_back(std::sin(own[0] * own[1] / 2e6) + own[2] / 9 -
                       static_cast<double>(random.below(1000)) / 500);
    hessian.push_back(0.1 + static_cast<double>(number) / kRows);
  }

  [[nodiscard]] Table table(Range rows) const {
    Table table{rows.size(), {}};
    for (size_t f = 0; f < kFeatures; ++f)
      table.columns.push_back(
          {{&values[rows.begin * kFeatures + f], kFeatures, false}, rows.size(), false, nullptr});
    return table;
  }
};

// A page for each run, on disk unless `folder` is empty.
std::unique_ptr<BinnedData> in_pages(const Rows& rows, const RowRuns& runs, const Reducer& reducer,
                                     const std::string& folder, Team& team) {
  Rows sample;
  for (const Row number : sampled_rows(kRows, kBins)) sample.add(number);
  const Table sampled = sample.table({0, sample.gradient.size()});
  const auto part = [&](size_t run) { return rows.table({runs.starts[run], runs.starts[run + 1]}); };
  ValueSketch sketch(kFeatures, kBins);
  for (size_t run = 0; run < runs.numbers.size(); ++run) sketch.add(part(run), team);
  sketch.merge(reducer);
  CHECK(!sketch.take_sample(sampled, kRows, team));
  auto data =
      std::make_unique<BinnedData>(sketch.layout(sampled, std::vector<size_t>(kFeatures), kRows, {}, team));
  for (size_t run = 0; run < runs.numbers.size(); ++run)
    data->add_page(part(run), folder.empty() ? "" : folder + "/" + std::to_string(run), team);
  data->finish_writing();
  return data;
}

Tree grow_share(const RowRuns& runs, Growth growth, size_t threads, const Reducer& reducer) {
  Rows rows;
  for (size_t run = 0; run < runs.numbers.size(); ++run) {
    for (size_t i = 0; i < runs.starts[run + 1] - runs.starts[run]; ++i) rows.add(runs.numbers[run] + i);
  }
  const size_t count = rows.gradient.size();
  Team team(threads);
  std::string folder = "pages-XXXXXX";
  CHECK(mkdtemp(folder.data()) != nullptr);
  const auto data =
      reducer.splits_rows()
          ? in_pages(rows, runs, reducer, threads == 3 ? folder : "", team)
          : std::make_unique<BinnedData>(
                bin_columns(rows.table({0, count}), std::vector<size_t>(kFeatures), kBins, team),
                BundleOptions{}, team);
  TreeOptions options;
  options.growth = growth;
  options.max_leaves = 40;
  options.max_depth = 7;
  options.features.colsample_bynode = 0.7;
  const auto make = [&](const SplitRules& rules, const Workplace& place) {
    return std::make_unique<HistogramSplitter>(*data, rules, place);
  };
  std::vector<uint8_t> in_bag(count + 1);
  rows.hessian.push_back(0);  // so that a worker without rows still has hessians
  GradientView view{rows.gradient.data(), rows.hessian.data(), 1, true, nullptr};
  RowSampler(count, team, reducer).mvs({view}, 0.7, 3, in_bag.data());
  view.in_bag = in_bag.data();
  std::vector<NodeId> leaves(count);
  Tree tree = TreeLearner(options, count, make, team, reducer).grow({view}, 1, 7, leaves.data())[0];
  std::filesystem::remove_all(folder);
  return tree;
}

void sharing_changes_nothing(Growth growth, bool splits_rows) {
  const RowRuns all{{0, kRows}, {0}, kRows};
  const Tree whole = grow_share(all, growth, 1, {});
  CHECK(whole.leaves() >= 40);
  const std::vector<RowRuns> shares{
      {{0, 1001, 31'001}, {0, 60'000}, kRows},
      {{0}, {}, kRows},
      {{0, 9000, 20'000, 41'000, 58'999}, {1001, 10'001, 21'001, 42'001}, kRows}};
  Mailroom mailroom(shares.size());
  std::vector<std::thread> workers;
  workers.reserve(shares.size());
  for (size_t rank = 0; rank < shares.size(); ++rank) {
    workers.emplace_back([&, rank] {
      const auto exchange = [&](std::vector<Message>& messages) { mailroom.exchange(rank, messages); };
      const Reducer reducer(rank, shares.size(), exchange,
                            splits_rows ? std::optional(shares[rank]) : std::nullopt);
      const Tree tree = grow_share(splits_rows ? shares[rank] : all, growth, 1 + rank, reducer);
      CHECK(tree.values == whole.values);
      for (size_t id = 0; id < tree.nodes.size(); ++id) {
        CHECK(tree.nodes[id].feature == whole.nodes[id].feature &&
              tree.nodes[id].threshold == whole.nodes[id].threshold);
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
}

void terms_arrive_whole(int64_t odd_one, size_t count, size_t words) {
  std::vector<Word> terms(count, static_cast<Word>(-7));
  for (size_t at = 0; at < count; ++at) {
    const Word usual = std::exchange(terms[at], odd_one);
    Message message;
    append_terms(message, terms.data(), count);
    std::vector<Word> sums(count);
    MessageReader(message).add_terms(sums.data(), count);
    CHECK(sums == terms && message.size() == words);
    terms[at] = usual + 3 * at;
  }
}

}  // namespace
}  // namespace fastboost

int main() {
  using fastboost::Growth;
  for (const int64_t edge : {INT32_MIN, INT32_MAX}) {
    fastboost::terms_arrive_whole(edge, 8, 5);
    fastboost::terms_arrive_whole(edge, 9, 6);
    fastboost::terms_arrive_whole(edge + (edge < 0 ? -1 : 1), 9, 10);
  }
  for (const Growth growth : {Growth::kLeafwise, Growth::kDepthwise, Growth::kSymmetric}) {
    for (const bool splits_rows : {true, false}) fastboost::sharing_changes_nothing(growth, splits_rows);
  }
}
