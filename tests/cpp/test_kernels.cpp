// Each table of kernels that this CPU runs, against plain loops. This needs no Python, so it also runs
// under an emulator.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "check.hpp"
#include "kernels/newton.hpp"

namespace fastboost {
namespace {

constexpr Packing kPacking{12, 24, false};
constexpr size_t kColumns = 3;

struct Sample {
  Sample(size_t count, Random& random)
      : size(count), gradient(count), hessian(count), bins(count * kColumns), rows(count), words(count) {
    for (size_t i = 0; i < count; ++i) {
      gradient[i] = static_cast<float>(random.below(2001)) / 1000 - 1;
      hessian[i] = static_cast<float>(1 + random.below(100)) / 100;
      rows[i] = i;
    }
    for (size_t i = 0; i < bins.size(); ++i) bins[i] = random.below(256);
  }

  [[nodiscard]] GradientView view() const { return {gradient.data(), hessian.data(), 1, false, nullptr}; }
  [[nodiscard]] Sums sums(size_t row) const { return sums_at({{words.data()}}, true, kPacking, row); }

  size_t size;
  std::vector<float> gradient;
  std::vector<float> hessian;
  Buffer<uint8_t> bins;
  Buffer<Row> rows;
  Buffer<Word> words;
};

Sums check_quantize(const Kernels& table, Sample& sample) {
  const Rounding rounding{{4096, 1024}, kPacking, 77, 5};
  const Sums total = table.quantize(sample.view(), {0, sample.size}, rounding, sample.words.data(), 1);
  const Buffer<Word> narrowest(sample.size);
  const Kernels* const* last = supported_kernels();
  while (last[1] != nullptr) ++last;
  (*last)->quantize(sample.view(), {0, sample.size}, rounding, narrowest.data(), 1);
  Sums sum;
  for (size_t row = 0; row < sample.size; ++row) {
    CHECK(sample.words[row] == narrowest[row]);
    CHECK(std::abs(static_cast<double>(sample.sums(row).gradient) - 4096.0 * sample.gradient[row]) < 1);
    sum = sum + sample.sums(row);
  }
  CHECK(sum.gradient == total.gradient && sum.hessian == total.hessian && sum.count == total.count);
  CHECK(table.peaks(sample.view(), {0, sample.size}).hessian ==
        *std::max_element(sample.hessian.begin(), sample.hessian.end()));
  return total;
}

void check_best_split(const Kernels& table, const Sample& sample, const Sums& total, double alpha) {
  const std::vector<uint32_t> columns{0, 1, 2};
  const std::vector<uint32_t> offsets{0, kCellStride, 2 * kCellStride};
  const Buffer<Word> cells(kColumns * kCellStride);
  const Buffer<Word> candidates(kColumns * kByteCells);
  table.fill_panel(
      {sample.rows.data(), sample.size, sample.words.data(), 1},
      {sample.bins.data(), kColumns, false, kColumns, columns.data(), offsets.data(), alpha == 0},
      cells.data());
  const Criterion criterion{kPacking, 1, 2, 1, 100, alpha, false};
  const Bounds bounds;
  const double parent = fit_sums(criterion, total, bounds).score;
  Winner want;
  for (size_t position = 0; position < candidates.size(); ++position) {
    Sums left;
    for (size_t row = 0; row < sample.size; ++row) {
      if (sample.bins[row * kColumns + position / kByteCells] <= position % kByteCells)
        left = left + sample.sums(row);
    }
    const double gain = comparable(fit_sums(criterion, left, bounds).score +
                                   fit_sums(criterion, total - left, bounds).score - parent);
    if (left.count >= 2 && total.count - left.count >= 2 && gain > want.gain) want = {gain, 0, position};
  }
  for (size_t column = 0; column < kColumns; ++column)
    table.cumulate(&cells[offsets[column]], kByteCells, &candidates[column * kByteCells]);
  const Planes planes{{candidates.data()}};
  const ScanNode node{&planes, true, &total, &bounds, parent};
  Winner got;
  table.scan(criterion, {&node, 1, {0, candidates.size()}, 0, nullptr}, got);
  CHECK(got.gain == want.gain && got.position == want.position);
}

void check_row_moves(const Kernels& table, const Sample& sample, Random& random) {
  std::vector<uint8_t> goes_left(256);
  ByteMove move{0, 1, {0, 0, true, {}}};
  for (size_t bin = 0; bin < 256; ++bin) {
    goes_left[bin] = random.below(3) == 0 ? 0xFF : 0;
    move.test.set[bin / 8] |= (~goes_left[bin] & 1) << bin % 8;
  }
  const Buffer<uint8_t> nodes(sample.size);
  table.move_rows(move, sample.bins.data(), sample.size, nodes.data());
  for (size_t row = 0; row < sample.size; ++row)
    CHECK(nodes[row] == (goes_left[sample.bins[row]] != 0 ? 1 : 2));
  std::vector<Row> want(sample.rows.data(), sample.rows.data() + sample.size);
  const auto middle =
      std::stable_partition(want.begin(), want.end(), [&](Row row) { return nodes[row] == 1; });
  const Buffer<Row> spare(sample.size);
  if (table.partition_close != nullptr) {
    std::vector<Row> rows(sample.rows.data(), sample.rows.data() + sample.size);
    table.partition_close(rows.data(), rows.size(), sample.bins.data(), move.test,
                          Buffer<uint32_t>(sample.size).data(), spare.data());
    CHECK(rows == want);
  }
  const size_t left = table.partition(sample.rows.data(), sample.size, sample.bins.data(), false,
                                      goes_left.data(), spare.data());
  CHECK(left == static_cast<size_t>(middle - want.begin()) &&
        std::equal(want.begin(), want.end(), sample.rows.data()));
}

void check_rank(const Kernels& table, size_t count, Random& random) {
  const Buffer<uint32_t> keys(count);
  const Buffer<uint32_t> places(3 * count);
  for (size_t i = 0; i < count; ++i) keys[i] = random.below(50) * 80'000'001;
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return keys[a] < keys[b]; });
  table.rank(keys.data(), count, places.data());
  for (size_t i = 0; i < count; ++i) CHECK(places[order[i]] == i);
}

// Two splits on one column: above 100, and then, on the left, above 30.
void check_replay(const Kernels& table, const Sample& sample) {
  const auto all = [](uint32_t byte) { return byte * 0x01010101; };
  const std::vector<ReplayStep> steps{{0, all(255), all(100), all(0)}, {0, all(255), all(30), all(0)}};
  const Buffer<uint8_t> leaves(kReplayRows);
  table.replay(steps.data(), {steps.size(), false, false}, sample.bins.data(), kReplayRows, leaves.data());
  for (size_t row = 0; row < kReplayRows; ++row)
    CHECK(leaves[row] == (sample.bins[row] > 100 ? 1 : sample.bins[row] > 30 ? 2 : 0));
  table.replay(steps.data(), {steps.size(), true, false}, sample.bins.data(), kReplayRows, leaves.data());
  for (size_t row = 0; row < kReplayRows; ++row)
    CHECK(leaves[row] == (sample.bins[row] > 100 ? 3 : sample.bins[row] > 30 ? 1 : 0));
}

// The table ends with its last row, so that a read past the panel would leave it.
void check_tiled_fill(const Kernels& table, size_t count, Random& random) {
  const Buffer<Word> tiles(2 * kTileWords);
  const Buffer<Row> rows(count);
  std::vector<Word> words(2 * count);
  for (Word& word : words) word = random.next();
  for (size_t i = 0; i < count; ++i) rows[i] = 2 * i + 1;
  for (size_t width = 1; width <= kMaxPanelWidth; ++width) {
    const size_t stride = width <= 32 && width % 2 == 0 ? 32 : width + 1;
    std::vector<uint8_t> bins(2 * count * stride);
    for (uint8_t& bin : bins) bin = random.below(256);
    const uint32_t first = stride - width;
    std::vector<Word> want(width * kCellStride);
    for (size_t i = 0; i < count * width; ++i) {
      const Row row = rows[i / width];
      want[i % width * kCellStride + bins[row * stride + first + i % width]] += words[row];
    }
    for (Word* given : {tiles.data(), static_cast<Word*>(nullptr)}) {
      std::vector<Word> cells(want.size());
      const uint32_t offset = 0;
      table.fill_panel({rows.data(), count, words.data(), 1},
                       {bins.data(), stride, false, width, &first, &offset, true, given}, cells.data());
      CHECK(cells == want);
    }
  }
}

// The strip is the last of each row, so that a read past it would leave the table.
template <class T>
void check_transpose(const Kernels& table, size_t rows) {
  constexpr size_t kWidth = kStripBytes / sizeof(T);
  constexpr size_t kStride = kWidth + 3;
  std::vector<T> values(rows * kStride);
  std::iota(values.begin(), values.end(), T{0});
  std::vector<T> columns(kWidth * kStripStride);
  table.transpose({&values[3], kStride, sizeof(T) == sizeof(double)}, rows, columns.data());
  for (size_t column = 0; column < kWidth; ++column) {
    for (size_t row = 0; row < round_up(rows, kSearchStep); ++row)
      CHECK(columns[column * kStripStride + row] == values[std::min(row, rows - 1) * kStride + 3 + column]);
  }
}

void check_exponentiate(const Kernels& table, size_t count, Random& random) {
  std::vector<double> powers{0, -800, 800, -740, 709.7};
  for (size_t i = 0; i < count; ++i)
    powers.push_back(static_cast<double>(random.below(1'400'000)) / 1000 - 700);
  std::vector<double> values = powers;
  table.exponentiate(values.data(), values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const double expected = std::exp(powers[i]);
    CHECK(values[i] == expected || std::abs(values[i] - expected) <= 5e-16 * expected);
  }
}

}  // namespace
}  // namespace fastboost

int main() {
  using namespace fastboost;  // NOLINT(google-build-using-namespace)
  for (const Kernels* const* table = supported_kernels(); *table != nullptr; ++table) {
    std::puts((*table)->name);
    for (const size_t count : {1, 255, 257, 1500, 17'003}) {
      Random random(count, Purpose::kTree);
      check_tiled_fill(**table, count, random);
    }
    for (const size_t count : {1, 7, 64, 257, 1500}) {
      Random random(count, Purpose::kTree);
      Sample sample(count, random);
      const Sums total = check_quantize(**table, sample);
      for (const double alpha : {0.0, 900.0}) check_best_split(**table, sample, total, alpha);
      check_row_moves(**table, sample, random);
      check_rank(**table, count, random);
      check_replay(**table, sample);
      check_transpose<float>(**table, std::min(count, kReplayRows));
      check_transpose<double>(**table, std::min(count, kReplayRows));
      check_exponentiate(**table, count, random);
    }
  }
}
