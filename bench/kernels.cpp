// Each kernel alone, on one thread. FASTBOOST_ISA picks the instruction set. "each" is the time per item.
#include "kernels/kernels.hpp"

#include <benchmark/benchmark.h>

#include <array>
#include <numeric>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "kernels/cut_search.hpp"

namespace fastboost {
namespace {

constexpr size_t kRows = 16384;
constexpr size_t kColumns = 32;
constexpr size_t kCells = kColumns * kCellStride;
constexpr Packing kPacking{15, 23, false};

struct Inputs {
  Inputs() {
    Random random(0, Purpose::kTree);
    for (size_t i = 0; i < bins.size(); ++i) bins[i] = random.below(256);
    for (size_t i = 0; i < listed.size(); ++i) listed[i] = random.below(kCells);
    for (size_t row = 0; row < kRows; ++row) {
      gradient[row] = static_cast<float>(random.below(2000)) / 1000 - 1;
      hessian[row] = 0.25;
      keys[row] = random.below(kRows);
      leaves[row] = random.below(64);
      starts[row + 1] = starts[row] + 1 + random.below(kColumns);
    }
    std::iota(rows.data(), rows.data() + kRows, 0);
    std::iota(columns.begin(), columns.end(), 0);
    for (const uint32_t column : columns) offsets.push_back(column * kCellStride);
    std::fill_n(sides.begin(), 128, 0xFF);
    total = kernels().quantize(view(), {0, kRows}, rounding, words.data(), 1);
    kernels().fill_panel(fill_rows(1), panel(true), cells.data());
    for (const uint32_t offset : offsets) kernels().cumulate(&cells[offset], kByteCells, &candidates[offset]);
  }

  [[nodiscard]] GradientView view() const { return {gradient.data(), hessian.data(), 1, false, nullptr}; }
  [[nodiscard]] FillRows fill_rows(size_t width) const { return {rows.data(), kRows, words.data(), width}; }
  [[nodiscard]] FillPanel panel(bool regular) const {
    return {bins.data(), kColumns, false, kColumns, columns.data(), offsets.data(), regular};
  }
  [[nodiscard]] Planes wide() const { return {{cells.data(), &cells[kCells], &cells[2 * kCells]}}; }

  Rounding rounding{{512, 512}, kPacking, 1, 0};
  Buffer<uint8_t> bins{kRows * kColumns};
  Buffer<uint8_t> bytes{kRows};
  Buffer<uint16_t> listed{kRows * kColumns};
  Buffer<uint64_t> starts{kRows + 1};
  Buffer<float> gradient{kRows};
  Buffer<float> hessian{kRows};
  Buffer<float> floats{2 * kRows};
  Buffer<double> doubles{kRows};
  Buffer<Row> rows{kRows};
  Buffer<uint32_t> keys{kRows};
  Buffer<uint32_t> spare{3 * kRows};
  Buffer<NodeId> leaves{kRows};
  Buffer<Word> words{8 * kRows};
  Buffer<Word> cells{8 * kCells};
  Buffer<Word> candidates{kCells};
  std::vector<uint32_t> columns = std::vector<uint32_t>(kColumns);
  std::vector<uint32_t> offsets;
  std::vector<uint8_t> sides = std::vector<uint8_t>(256);
  Sums total;
};

// Each benchmark gets inputs of its own, which it may overwrite.
template <class Run>
void add(const char* name, size_t items, const Run& run) {
  benchmark::RegisterBenchmark(name, [items, run](benchmark::State& state) {
    Inputs inputs;
    for ([[maybe_unused]] auto step : state) run(kernels(), inputs);
    using benchmark::Counter;
    state.counters["each"] =
        Counter(static_cast<double>(items), Counter::kIsIterationInvariantRate | Counter::kInvert);
  });
}

void add_row_passes() {
  constexpr Range kAll{0, kRows};
  add("peaks", kRows, [=](const Kernels& k, Inputs& in) { k.peaks(in.view(), kAll); });
  add("magnitudes", kRows, [=](const Kernels& k, Inputs& in) { k.magnitudes(in.view(), kAll, {}); });
  add("quantize", kRows,
      [=](const Kernels& k, Inputs& in) { k.quantize(in.view(), kAll, in.rounding, in.words.data(), 1); });
  add("sum_leaves", kRows, [=](const Kernels& k, Inputs& in) {
    k.sum_leaves(in.view(), kAll, {}, in.leaves.data(), in.cells.data(), 128, 4);
  });
  add("add_importance", kRows,
      [=](const Kernels& k, Inputs& in) { k.add_importance(in.view(), kAll, {}, in.floats.data()); });
  add("draw_rows", kRows, [=](const Kernels& k, Inputs& in) {
    k.draw_rows({1, 0, 0, 0.1F, 0.5F, 1, 0}, kAll, in.hessian.data(), in.bytes.data(), in.floats.data());
  });
  add("scale_rows", kRows,
      [](const Kernels& k, Inputs& in) { k.scale_rows(in.floats.data(), false, in.hessian.data(), kRows); });
  add("partition", kRows, [](const Kernels& k, Inputs& in) {
    k.partition(in.rows.data(), kRows, in.bins.data(), false, in.sides.data(), in.spare.data());
  });
  if (kernels().partition_close != nullptr) {
    add("partition_close", kRows, [](const Kernels& k, Inputs& in) {
      std::iota(in.rows.data(), in.rows.data() + kRows, 0);
      k.partition_close(in.rows.data(), kRows, in.bins.data(), {0, 127, false, {}}, in.keys.data(),
                        in.spare.data());
    });
  }
  add("partition_keyed", kRows, [](const Kernels& k, Inputs& in) {
    k.partition_keyed(in.rows.data(), in.keys.data(), kRows, in.bytes.data(), in.spare.data(),
                      &in.spare[2 * kRows]);
  });
  add("move_rows", kRows,
      [](const Kernels& k, Inputs& in) { k.move_rows({}, in.bins.data(), kRows, in.bytes.data()); });
}

void add_histograms() {
  const auto fill = [](size_t width, bool regular) {
    return [=](const Kernels& k, Inputs& in) {
      k.fill_panel(in.fill_rows(width), in.panel(regular), in.cells.data());
    };
  };
  add("fill", kRows * kColumns, fill(1, true));
  add("fill/selected", kRows * kColumns, fill(1, false));
  add("fill/precise", kRows * kColumns, fill(2, false));
  add("fill/8 outputs", kRows * kColumns, fill(8, false));
  add("fill/lists", Inputs().starts[kRows], [](const Kernels& k, Inputs& in) {
    k.fill_lists(in.fill_rows(1), {in.starts.data(), in.listed.data(), false}, in.cells.data());
  });
  add("cumulate", kCells,
      [](const Kernels& k, Inputs& in) { k.cumulate(in.cells.data(), kCells, in.candidates.data()); });
  add("cumulate_from_end", kCells, [](const Kernels& k, Inputs& in) {
    k.cumulate_from_end(in.cells.data(), kCells, 0, in.candidates.data());
  });
  add("add", kCells,
      [](const Kernels& k, Inputs& in) { k.add(in.cells.data(), in.candidates.data(), kCells); });
  add("subtract", kCells,
      [](const Kernels& k, Inputs& in) { k.subtract(in.cells.data(), in.candidates.data(), kCells); });
  add("unpack", kCells, [](const Kernels& k, Inputs& in) {
    k.unpack(in.candidates.data(), 1, kPacking, 1, in.wide(), {0, kCells});
  });
  add("pack", kCells, [](const Kernels& k, Inputs& in) { k.pack(in.wide(), kPacking, {0, kCells}); });
}

void add_searches() {
  const auto scan = [](double alpha) {
    return [=](const Kernels& k, Inputs& in) {
      const Planes planes{{in.candidates.data()}};
      const Bounds bounds;
      const ScanNode node{&planes, true, &in.total, &bounds, 0};
      Winner best;
      k.scan({kPacking, 1, 20, 1, 512, alpha, false}, {&node, 1, {0, kCells}, 0, nullptr}, best);
    };
  };
  add("scan", kCells, scan(0));
  add("scan/with alpha", kCells, scan(10));
  add("gather_sums", kSortedChunk, [](const Kernels& k, Inputs& in) {
    Sums sums;
    k.gather_sums({in.keys.data(), in.rows.data(), kSortedChunk, in.words.data(), 2}, 15, sums, in.wide());
  });
  add("add_pairs", 2535, [](const Kernels& k, Inputs& in) {  // the top 30 of 100 rows
    float* values = in.hessian.data();
    k.add_pairs(
        {100, in.gradient.data(), values, &in.gradient[100], values, in.floats.data(), &in.floats[kRows]},
        {0, 30});
  });
  add("rank/50 keys", 50, [](const Kernels& k, Inputs& in) { k.rank(in.keys.data(), 50, in.spare.data()); });
}

void add_prediction() {
  std::vector<double> cuts(254);
  for (size_t i = 0; i < cuts.size(); ++i) cuts[i] = static_cast<double>(i) / 127 - 1;
  add("search", kRows, [search = std::make_shared<CutSearch>(cuts)](const Kernels&, Inputs& in) {
    search->find({in.gradient.data(), 1, false}, kRows, 255, in.bytes.data());
  });
  add("replay/31 leaves", kReplayRows, [steps = std::vector<ReplayStep>(30)](const Kernels& k, Inputs& in) {
    k.replay(steps.data(), {steps.size(), false, false}, in.bins.data(), kReplayRows, in.bytes.data());
  });
  add("add_leaves", 16 * kReplayRows, [](const Kernels& k, Inputs& in) {
    std::array<const double*, 16> values{};
    values.fill(&in.doubles[kReplayRows]);
    k.add_leaves({values.data(), values.size(), 256}, in.bins.data(), kReplayRows, in.doubles.data());
  });
}

}  // namespace
}  // namespace fastboost

int main(int argc, char** argv) {
  fastboost::add_row_passes();
  fastboost::add_histograms();
  fastboost::add_searches();
  fastboost::add_prediction();
  benchmark::Initialize(&argc, argv);
  benchmark::AddCustomContext("isa", fastboost::kernels().name);
  benchmark::RunSpecifiedBenchmarks();
}
