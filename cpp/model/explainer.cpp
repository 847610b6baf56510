#include "model/explainer.hpp"

#include <array>
#include <unordered_map>

#include "base/errors.hpp"
#include "model/blend.hpp"
#include "model/levels.hpp"

namespace fastboost {
namespace {

constexpr size_t kMaxTableBytes = size_t{4} << 30;
constexpr size_t kBlockRows = 128;
constexpr size_t kPartSteps = 4096;
constexpr size_t kBlockDoubles = size_t{1} << 20;  // a block shrinks to keep its memory near this

// On any one path.
size_t most_distinct_features(const Tree& tree) {
  std::unordered_map<int32_t, size_t> uses;
  size_t distinct = 0;
  size_t most = 0;
  for (std::vector<std::pair<NodeId, bool>> waiting{{0, false}}; !waiting.empty();) {
    const auto [id, leaving] = waiting.back();
    waiting.pop_back();
    const Node& node = tree.nodes[id];
    if (node.is_leaf()) continue;
    if (leaving) {
      distinct -= --uses[node.feature] == 0 ? 1 : 0;
      continue;
    }
    distinct += uses[node.feature]++ == 0 ? 1 : 0;
    most = std::max(most, distinct);
    waiting.insert(waiting.end(), {{id, true}, {node.left, false}, {node.left + 1, false}});
  }
  return most;
}

double left_share(const Tree& tree, const Node& node) {
  const double left = tree.nodes[node.left].cover;
  const double share = left / (left + tree.nodes[node.left + 1].cover);
  return share >= 0 && share <= 1 ? share : 0.5;
}

// From outputs by rows to rows by outputs.
void add_by_rows(const double* from, const ShapSums& shape, size_t rows, double share, double* to,
                 size_t stride) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t k = 0; k < shape.outputs; ++k) to[row * stride + k] += share * from[k * shape.rows + row];
  }
}

}  // namespace

struct Explainer::Block {
  Buffer<uint8_t> bytes;
  Buffer<double> values;
  size_t rows = 0;

  [[nodiscard]] ShapRows from(size_t row, size_t slots) const {
    return {bytes.data() + row, values.empty() ? nullptr : values.data() + row * slots};
  }
};

Explainer::Explainer(const Ensemble& ensemble, const std::vector<std::vector<uint32_t>>& sources)
    : reader_(ensemble, {0, ensemble.trees().size()}, SIZE_MAX, kMaxTableBytes),
      columns_(ensemble.features() - sources.size()),
      expected_(ensemble.width()) {
  require(sources.size() <= ensemble.features(), "the model has fewer features than are derived");
  require(ensemble.trees().empty() || reader_.has_bytes().back(),
          "the model is too large to explain: its categorical splits times their categories exceed 2^35");
  for (const uint32_t feature : reader_.used()) {
    credited_.push_back(feature < columns_ ? std::vector{feature} : sources[feature - columns_]);
    for (const uint32_t column : credited_.back()) require(column < columns_, "a source is not a column");
  }
  blends_ = std::any_of(ensemble.trees().begin(), ensemble.trees().end(), blends);
  ShapWalk walk;
  for (size_t t = 0; t < ensemble.trees().size(); ++t) {
    const Tree& tree = ensemble.trees()[t];
    trees_.push_back(compile(tree, ensemble.weights()[t], ensemble.outputs()[t]));
    tables_.push_back(blends_ ? Tabulated{} : tabulate(tree, trees_.back(), walk));
    add_expected(trees_.back());
    nodes_ += tree.nodes.size();
  }
}

ShapTree Explainer::compile(const Tree& tree, double weight, size_t output) {
  const size_t points = ceil_div(most_distinct_features(tree), 2);
  std::shared_ptr<const Quadrature>& quadrature = quadratures_[points];
  if (!quadrature) quadrature = std::make_shared<Quadrature>(points);
  const std::vector<uint32_t> depths = node_depths(tree);
  ShapTree compiled{
      {}, tree.values, tree.width, output, *std::max_element(depths.begin(), depths.end()), quadrature};
  for (double& value : compiled.values) value *= weight;
  compiled.nodes.reserve(tree.nodes.size());
  for (const Node& node : tree.nodes) {
    ShapNode& own = compiled.nodes.emplace_back();
    if (node.is_leaf()) continue;
    const uint8_t splits =
        (tree.nodes[node.left].is_leaf() ? 0 : 1) | (tree.nodes[node.left + 1].is_leaf() ? 0 : 2);
    own = {reader_.place(tree, node),
           reader_.slots()[node.feature],
           node.left,
           (node.flags & kBlends) != 0,
           splits,
           left_share(tree, node)};
  }
  return compiled;
}

void Explainer::add_expected(const ShapTree& tree) {
  std::vector<double> shares(tree.nodes.size(), 1);
  for (size_t id = 0; id < shares.size(); ++id) {
    const ShapNode& node = tree.nodes[id];
    if (node.left != 0) {
      shares[node.left] = shares[id] * node.left_share;
      shares[node.left + 1] = shares[id] * (1 - node.left_share);
      continue;
    }
    for (size_t k = 0; k < tree.width; ++k)
      expected_[tree.output + k] += shares[id] * tree.values[id * tree.width + k];
  }
}

// Explains one made-up row for each pattern. Their bytes have a column for each level.
Explainer::Tabulated Explainer::tabulate(const Tree& tree, ShapTree compiled, ShapWalk& walk) {
  const std::vector<const Node*> levels = level_splits(tree);
  if (levels.empty()) return {};
  Tabulated table;
  std::array<uint8_t, kMaxLevels * kReplayRows> bytes{};
  const size_t patterns = round_up(size_t{1} << levels.size(), kShapLanes);
  for (size_t level = 0; level < levels.size(); ++level) {
    const ShapNode& node = compiled.nodes[levels[level] - tree.nodes.data()];
    table.steps.push_back(node.step);
    if (std::count(table.slots.begin(), table.slots.end(), node.slot) == 0) table.slots.push_back(node.slot);
    for (size_t pattern = 0; pattern < patterns; ++pattern) {
      bytes[level * kReplayRows + pattern] = pattern >> (levels.size() - 1 - level) & 1;
    }
  }
  const std::vector<uint32_t> depths = node_depths(tree);
  for (size_t id = 0; id < depths.size(); ++id) {
    ShapNode& node = compiled.nodes[id];
    node.step = {depths[id], UINT32_MAX, 0, 0};
    node.slot = std::find(table.slots.begin(), table.slots.end(), node.slot) - table.slots.begin();
  }
  compiled.output = 0;
  table.values.resize(table.slots.size() * tree.width * patterns + kSlack / sizeof(double));
  walk.add(compiled, {bytes.data()}, {},
           {table.values.data(), nullptr, table.slots.size(), tree.width, patterns});
  return table;
}

void Explainer::add_table(size_t tree, const uint8_t* bytes, const ShapSums& sums) const {
  const Tabulated& table = tables_[tree];
  const size_t patterns = round_up(size_t{1} << table.steps.size(), kShapLanes);
  std::array<uint8_t, kReplayRows> leaves;
  kernels().replay(table.steps.data(), {table.steps.size(), true, true}, bytes, sums.rows, leaves.data());
  const double* values = table.values.data();
  for (const uint32_t slot : table.slots) {
    for (size_t k = 0; k < trees_[tree].width; ++k, values += patterns) {
      kernels().add_leaves({&values, 1, patterns}, leaves.data(), sums.rows,
                           sums.values + (slot * sums.outputs + trees_[tree].output + k) * sums.rows);
    }
  }
}

size_t Explainer::block_rows(size_t rows, bool pairs, size_t threads) const {
  if (blends_) return 1;
  const size_t slots = credited_.size();
  size_t doubles = 1 + slots * (pairs ? slots + 1 : 1) * expected_.size();
  for (const ShapTree& tree : trees_) doubles = std::max(doubles, tree.depth * tree.doubles_per_frame());
  return round_up(
      std::clamp<size_t>(std::min(kBlockDoubles / doubles, ceil_div(rows, threads)), 1, kBlockRows),
      kShapLanes);
}

void Explainer::load(const Input& input, Range rows, Block& block) const {
  block.rows = rows.size();
  reader_.load_bytes(input, rows, block.bytes.reserve(reader_.block_bytes()));
  if (blends_) reader_.load_values(input, rows, block.values.reserve(rows.size() * credited_.size()));
}

void Explainer::write_values(const ShapSums& sums, size_t rows, double scale, double* values) const {
  for (size_t slot = 0; slot < sums.slots; ++slot) {
    for (const uint32_t column : credited_[slot]) {
      add_by_rows(sums.values + slot * sums.outputs * sums.rows, sums, rows,
                  scale / static_cast<double>(credited_[slot].size()), values + column * sums.outputs,
                  columns_ * sums.outputs);
    }
  }
}

// Each of two features gets half of their interaction, and keeps on the diagonal what is left of its value.
void Explainer::write_pairs(const ShapSums& sums, size_t rows, double scale, double* values) const {
  const size_t plane = sums.outputs * sums.rows;
  const auto pair = [&](size_t i, size_t j) { return sums.pairs + (i * sums.slots + j) * plane; };
  for (size_t i = 0; i < sums.slots; ++i) {
    for (size_t j = i + 1; j < sums.slots; ++j) {
      for (size_t at = 0; at < plane; ++at) {
        const double half = pair(i, j)[at] = pair(j, i)[at] = (pair(i, j)[at] + pair(j, i)[at]) / 2;
        sums.values[i * plane + at] -= half;
        sums.values[j * plane + at] -= half;
      }
    }
    std::copy_n(sums.values + i * plane, plane, pair(i, i));
    for (size_t j = 0; j < sums.slots; ++j) {
      const double share = scale / static_cast<double>(credited_[i].size() * credited_[j].size());
      for (const uint32_t a : credited_[i]) {
        for (const uint32_t b : credited_[j]) {
          add_by_rows(pair(i, j), sums, rows, share, values + (a * columns_ + b) * sums.outputs,
                      columns_ * columns_ * sums.outputs);
        }
      }
    }
  }
}

// Each is much more work than adding its sums to the others'.
std::vector<Range> Explainer::parts(size_t doubles_per_row, bool plain) const {
  std::vector<Range> parts{{0, 0}};
  for (size_t t = 0, steps = 0; t < trees_.size(); parts.back().end = ++t) {
    if (steps >= kPartSteps + 8 * doubles_per_row) {
      parts.push_back({t, t});
      steps = 0;
    }
    steps += uses_table(t, plain) ? tables_[t].slots.size() : trees_[t].nodes.size();
  }
  return parts;
}

std::vector<Explainer::Block> Explainer::load_background(const Input& background) const {
  reader_.check(background);
  const size_t rows = row_count(background);
  require(rows > 0, "background must have at least one row");
  std::vector<Block> blocks(ceil_div(rows, kReplayRows));
  for (size_t i = 0; i < blocks.size(); ++i) load(background, tile(rows, kReplayRows, i), blocks[i]);
  return blocks;
}

void Explainer::walk_tree(size_t tree, const Block& block, const std::vector<Block>& background,
                          const ShapSums& sums, ShapWalk& walk) const {
  const ShapRows rows = block.from(0, sums.slots);
  for (const Block& others : background) {
    for (size_t i = 0; i < others.rows; ++i) walk.add(trees_[tree], rows, others.from(i, sums.slots), sums);
  }
  if (background.empty()) walk.add(trees_[tree], rows, {}, sums);
}

void Explainer::explain(const Input& input, const Input* background, bool pairs, double* values,
                        Team& team) const {
  reader_.check(input);
  const std::vector<Block> others =
      background != nullptr ? load_background(*background) : std::vector<Block>{};
  const double scale = background != nullptr ? 1 / static_cast<double>(row_count(*background)) : 1;
  struct Scratch {
    Block block;
    Buffer<double> sums;
    ShapWalk walk;
  };
  std::vector<Scratch> scratches(team.size());
  const size_t count = row_count(input);
  const size_t step = block_rows(count, pairs, team.size());
  const size_t slots = credited_.size();
  const size_t doubles_per_row = slots * expected_.size() * (pairs ? slots + 1 : 1);
  const bool plain = others.empty() && !pairs;
  const std::vector<Range> runs = parts(doubles_per_row, plain);
  const bool by_part = count <= step && team.size() > 1;  // a lone block has only its trees to share out
  team.for_each(ceil_div(count, step), [&](size_t task, size_t thread) {
    Scratch& own = scratches[thread];
    const Range rows = tile(count, step, task);
    load(input, rows, own.block);
    const size_t lanes = round_up(rows.size(), kShapLanes);
    const size_t size = doubles_per_row * lanes;
    double* total = own.sums.reserve(size * (by_part ? runs.size() : std::min<size_t>(2, runs.size())));
    const auto sums_at = [&](double* memory) {
      return ShapSums{memory, pairs ? memory + size / (slots + 1) : nullptr, slots, expected_.size(), lanes};
    };
    const auto memory_of = [&](size_t part) {
      return total + size * (by_part ? part : std::min<size_t>(1, part));
    };
    const auto sum_part = [&](size_t part, size_t worker) {
      std::fill_n(memory_of(part), size, 0.0);
      const ShapSums sums = sums_at(memory_of(part));
      for (size_t t = runs[part].begin; t < runs[part].end; ++t) {
        if (uses_table(t, plain)) {
          add_table(t, own.block.bytes.data(), sums);
          continue;
        }
        walk_tree(t, own.block, others, sums, scratches[worker].walk);
        team.poll(worker);
      }
    };
    if (by_part) team.for_each(runs.size(), sum_part);
    for (size_t part = 0; part < runs.size(); ++part) {
      if (!by_part) sum_part(part, thread);
      if (part > 0) std::transform(total, total + size, memory_of(part), total, std::plus<>());
    }
    double* to = values + rows.begin * columns_ * (pairs ? columns_ : 1) * expected_.size();
    pairs ? write_pairs(sums_at(total), rows.size(), scale, to)
          : write_values(sums_at(total), rows.size(), scale, to);
  });
}

}  // namespace fastboost
