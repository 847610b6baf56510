// The inner loops, as a table of functions over flat arrays. isa.cpp builds one table per instruction set.
//
// Invariant: every table gives bit-identical results. The arrays marked "padded" must come from a Buffer,
// because kernels read past their ends.
#pragma once

#include "base/matrix.hpp"
#include "base/types.hpp"

namespace fastboost {

// Fixed-point sums over a set of rows, for one output. Each stays below 2^51, so a double holds it exactly.
struct Sums {
  int64_t gradient = 0;
  int64_t hessian = 0;
  int64_t count = 0;
};

// A packed word is gradient << (hessian_bits + count_bits) | hessian << count_bits | count.
// With `precise`, a row takes two words: hessian << count_bits | count, and the gradient.
struct Packing {
  int count_bits = 0;
  int hessian_bits = 0;
  bool precise = false;
};

// A node's sums at each position, for one output: packed into plane 0, or wide, as planes of gradients,
// hessians and counts.
struct Planes {
  Word* plane[3] = {nullptr, nullptr, nullptr};
};

// Gradients and hessians of one output. Rows whose `in_bag` is zero count as absent.
struct GradientView {
  const void* gradient = nullptr;
  const void* hessian = nullptr;  // null: every row has `constant_hessian`
  double constant_hessian = 1;
  bool is_double = false;
  const uint8_t* in_bag = nullptr;  // null: all rows
};

// Of the absolute gradient and of the hessian.
struct Peaks {
  double gradient = 0;
  double hessian = 0;
  bool valid = true;  // all finite, and no hessian negative
};

// Units per 1.0.
struct Scales {
  double gradient = 1;
  double hessian = 1;
};

struct Rounding {
  Scales scales;
  Packing packing;
  uint32_t key = 0;        // of the random stream
  uint32_t first_row = 0;  // added to a row, it gives its number in the whole table
};

// A row is kept if its squared importance reaches `certain`, or, for `tied_share` of the rows, `tied`.
// Any other has a chance of base_chance + chance_per_importance * importance.
struct RowDraw {
  float certain = __builtin_huge_valf();
  float tied = 0;
  float tied_share = 0;
  float base_chance = 0;
  float chance_per_importance = 0;
  uint32_t key = 0;
  uint32_t first_row = 0;
};

// The rows to add to a histogram, and `width` words for each row of the table.
struct FillRows {
  const Row* rows = nullptr;  // padded
  size_t count = 0;
  const Word* words = nullptr;
  size_t width = 1;
};

// Row-major bins. Column columns[i] adds to the cells from offsets[i].
struct FillPanel {
  const uint8_t* bins = nullptr;
  size_t stride = 0;  // bytes per row
  bool two_bytes = false;
  size_t count = 0;
  const uint32_t* columns = nullptr;
  const uint32_t* offsets = nullptr;
  bool regular = false;  // adjacent one-byte columns, whose cells start kCellStride apart
  // Of 2 * kTileWords. If given, a regular panel may be filled a few columns at a time.
  Word* tiles = nullptr;
};
constexpr size_t kByteCells = 256;
// The extra cache line spreads the columns' bins of zero over the cache's sets. Without it, a table that is
// mostly zeros fills up to nine times slower.
constexpr size_t kCellStride = kByteCells + 8;
constexpr size_t kMaxPanelWidth = 48;
constexpr size_t kTileRows = 2048;
constexpr size_t kTilePlane = kTileRows + 8;
constexpr size_t kTileWords = (1 + kMaxPanelWidth / 8) * kTilePlane;

// For each row, the cells that it adds to.
struct FillLists {
  const uint64_t* starts = nullptr;
  const void* cells = nullptr;
  bool four_bytes = false;  // else two
};

// What a node is worth, in the units of the sums.
struct Criterion {
  Packing packing;
  size_t outputs = 1;
  int64_t min_count = 1;
  int64_t min_hessian = 0;  // summed over the outputs
  double lambda = 0;
  double alpha = 0;
  bool bounded = false;  // whether any node limits its values
  bool entropy = false;  // not Newton's: each output is a class, whose weight is minus its gradient
};

struct Bounds {
  double lower = -__builtin_huge_val();
  double upper = __builtin_huge_val();
};

// A node as the scan sees it: for each candidate split, the sums of the left child. Arrays are per output.
struct ScanNode {
  const Planes* left = nullptr;  // padded
  bool packed = false;
  const Sums* total = nullptr;
  const Bounds* bounds = nullptr;
  double score = 0;
};

struct ScanJob {
  const ScanNode* nodes = nullptr;  // these share one split, whose gain is the sum of theirs
  size_t count = 0;
  Range candidates;
  int direction = 0;                // +1: the left value may not exceed the right; -1: the reverse
  const uint32_t* ranks = nullptr;  // the order that breaks ties; null: position
};

// A candidate wins by a higher gain, or by the same gain and a lower rank.
struct Winner {
  double gain = 0;
  uint32_t rank = 0;
  size_t position = 0;
};

// At most kSortedChunk entries of a sorted column, and their statistics in a precise encoding.
struct SortedRows {
  const Row* rows = nullptr;       // padded
  const uint32_t* keys = nullptr;  // padded
  size_t count = 0;
  const Word* words = nullptr;
  size_t width = 2;
};
constexpr size_t kSortedChunk = 256;
constexpr int64_t kNoCandidate = -(int64_t{1} << 40);  // a count that stays negative whatever is added

// A row goes right if its bin is in [first, last] or, with `by_set`, has its bit in `set`.
struct ByteTest {
  uint8_t first = 0;
  uint8_t last = 0;
  bool by_set = false;
  uint8_t set[32] = {};
};

// Rows in node `node` move to node `left`, or to the next.
struct ByteMove {
  uint8_t node = 0;
  uint8_t left = 0;
  ByteTest test;
};

// A query's rows, from the highest score down, followed by kPairPadding zeros.
struct QueryPairs {
  size_t count = 0;
  const float* score = nullptr;
  const float* odds = nullptr;  // exp(score)
  const float* gain = nullptr;
  const float* discount = nullptr;  // null: every pair of unequal gains weighs 1
  float* gradient = nullptr;
  float* hessian = nullptr;
};
constexpr size_t kPairPadding = 16;

// Ascending cuts as an implicit search tree: node i has children 2i and 2i + 1, and 1 is the root.
struct CutTree {
  const float* floats = nullptr;    // padded; each is the largest float not above its double
  const double* doubles = nullptr;  // padded
  int depth = 0;
};
constexpr size_t kSearchStep = 16;  // the search is fastest on a multiple of this many values

// Rows of leaf `leaf` whose byte in `column`, under `mask`, exceeds `threshold` move to a new leaf: 1 at a
// tree's first step, 2 at the next, and so on. The three bytes are repeated four times, so that a plain load
// broadcasts them.
struct ReplayStep {
  uint32_t column = 0;
  uint32_t mask = 0;
  uint32_t threshold = 0;
  uint32_t leaf = 0;
};
constexpr size_t kReplayRows = 256;

// A strip is the neighbouring columns of a row-major table that fill this much of each row.
constexpr size_t kStripBytes = 64;
constexpr size_t kStripStride = kReplayRows + 16;  // not a power of two, which would crowd a few cache sets

// How a tree's steps are to be read.
struct Replay {
  size_t steps = 0;
  bool by_level = false;  // each step tests every row, and shifts its turn into the leaf number
  bool masked = false;    // else every mask is taken to be full
  size_t trees = 1;       // alike, and one after another in both the steps and the leaves
};

// For each tree, a padded table of at most `most_leaves` values.
struct LeafTables {
  const double* const* values = nullptr;
  size_t trees = 0;
  size_t most_leaves = 0;
};

// One split as TreeSHAP sees it, over `rows` rows, which are a multiple of kShapLanes. Arrays of `points`
// have one entry for each point of the quadrature; the others are by point, if at all, and then by row. At
// point q, a row sends left_share + turn * lean[q] of what reaches the split to the left.
struct ShapSplit {
  size_t rows = 0;
  size_t points = 0;
  double left_share = 0;
  double* turn = nullptr;
  double* lean = nullptr;   // of `points`
  double* pull = nullptr;   // of `points`: weighs the difference between the sides
  double* reach = nullptr;  // by point
};
constexpr size_t kShapLanes = 8;

// What lies below one side of a split: by point and row, or a leaf's value for all.
struct ShapSide {
  const double* values = nullptr;
  bool is_leaf = false;
};

struct Kernels {
  const char* name;

  Peaks (*peaks)(const GradientView&, Range rows);
  // Sums of the rounded absolute values.
  Sums (*magnitudes)(const GradientView&, Range rows, Scales);
  // Rounds stochastically into words[row * width], and returns the sums.
  Sums (*quantize)(const GradientView&, Range rows, const Rounding&, Word* words, size_t width);
  // Adds each row's rounded gradient and hessian to sums[2 * leaf] and the next. `sums` has `copies`
  // sets, `stride` apart, which neighbouring rows take in turn; `copies` is a power of two.
  void (*sum_leaves)(const GradientView&, Range rows, Scales, const NodeId* leaves, Word* sums, size_t stride,
                     size_t copies);

  // The plain arrays of these three start at the first of the rows. `squares` is padded.
  void (*add_importance)(const GradientView&, Range rows, Scales, float* squares);
  // A factor is one over the row's chance, or zero.
  void (*draw_rows)(const RowDraw&, Range rows, const float* squares, uint8_t* in_bag, float* factors);
  void (*scale_rows)(void* values, bool is_double, const float* factors, size_t count);

  // `cells` has rows.width words per cell.
  void (*fill_panel)(const FillRows&, const FillPanel&, Word* cells);
  void (*fill_lists)(const FillRows&, const FillLists&, Word* cells);

  void (*cumulate)(const Word* cells, size_t count, Word* sums);
  // sums[i] is the total less cells[i] and those after it.
  void (*cumulate_from_end)(const Word* cells, size_t count, Word total, Word* sums);
  void (*add)(Word* to, const Word* part, size_t count);
  void (*subtract)(Word* from, const Word* part, size_t count);
  // Adds (or, with sign -1, subtracts) packed words, `stride` apart, to wide planes at `positions`.
  void (*unpack)(const Word* words, size_t stride, Packing, int sign, const Planes& wide, Range positions);
  // Packs wide planes into their first.
  void (*pack)(const Planes&, Packing, Range positions);

  // Adds the entries to `sums`, and writes the sums up to each. One whose key repeats next is no candidate.
  void (*gather_sums)(const SortedRows&, int count_bits, Sums& sums, const Planes& out /* padded */);

  // Improves on `best` if any candidate does, and says whether one did.
  bool (*scan)(const Criterion&, const ScanJob&, Winner& best);

  // The place of each key in a stable sort. Both arrays are padded, and `places` has room for 3 * count.
  void (*rank)(const uint32_t* keys, size_t count, uint32_t* places);

  // Moves the rows with goes_left[bins[row]] to the front, keeping both sides in order. Returns how many.
  size_t (*partition)(Row* rows, size_t count, const void* bins, bool two_bytes, const uint8_t* goes_left,
                      Row* spare /* padded */);

  // The same, and faster, for rows that lie close together. `bits` is padded, and has one for each row that
  // they span. Null where the instruction set lacks the shuffles.
  size_t (*partition_close)(Row* rows, size_t count, const uint8_t* bins, const ByteTest&, uint32_t* bits,
                            Row* spare);
  // The same, for rows that carry a key, and whose own goes_left[row] is 0 or 1.
  size_t (*partition_keyed)(Row* rows, uint32_t* keys, size_t count, const uint8_t* goes_left,
                            Row* spare_rows, uint32_t* spare_keys);
  // Both arrays are padded.
  void (*move_rows)(const ByteMove&, const uint8_t* bins, size_t count, uint8_t* nodes);

  // Adds the pairs of each of the `leaders` with all rows after it, and returns the sum of their pulls.
  float (*add_pairs)(const QueryPairs&, Range leaders);

  // Copies at most kReplayRows of the strip that starts with this column into columns kStripStride apart. The
  // last row is repeated up to a multiple of kSearchStep.
  void (*transpose)(Values first, size_t rows, void* columns);
  // `write_keys` for each value.
  void (*to_keys)(const double* values, size_t count, Word* keys);
  // The number of cuts below each value, or `missing` for NaN. Says whether there was one.
  bool (*search)(const Values&, size_t count, const CutTree&, uint32_t missing, void* bins, bool two_bytes);
  // The leaf of each row. Their bytes lie in columns of kReplayRows, any of which may be read or written.
  void (*replay)(const ReplayStep*, Replay, const uint8_t* columns, size_t rows, uint8_t* leaves);
  // scores[row] += values[tree][leaves[tree * kReplayRows + row]], tree after tree, for rows rounded up to 8.
  void (*add_leaves)(const LeafTables&, const uint8_t* leaves, size_t rows, double* scores);
  // In place, to within an ulp or two.
  void (*exponentiate)(double* values, size_t count);

  // Sets the split's `turn`. `alive` is 1 for the rows that passed every earlier test of its feature, or null
  // for all, and `sides` gets the same for its two sides. Returns a bit for each side that has such a row.
  unsigned (*shap_turn)(const ShapSplit&, const ReplayStep&, const uint8_t* columns, const double* alive,
                        double* sides);
  // What reaches one side.
  void (*shap_descend)(const ShapSplit&, bool right, double* reach);
  // Joins the sides into `joined`, and adds to `values`. `parts`, if any, gets the terms of that by point.
  void (*shap_ascend)(const ShapSplit&, ShapSide left, ShapSide right, double* joined, double* values,
                      double* parts);
  // Adds the parts to `values`, each times its point's factor, which depends on whether the row is alive.
  void (*shap_pair)(const ShapSplit&, const double* parts, const double* alive, const double* if_alive,
                    const double* if_dead, double* values);
};

// The widest table that this CPU runs, or the one that FASTBOOST_ISA names.
const Kernels& kernels();

// Whether a fill gains by tiles, if it spreads over that many cells.
bool prefers_tiles(double cells);

// Every table that this CPU runs, widest first, followed by null.
const Kernels* const* supported_kernels();

}  // namespace fastboost
