// An ensemble compiled for SHAP values and their interactions, reported by the user's columns. It keeps no
// reference to the ensemble, and any number of threads may share it.
//
// Invariant: the trees are summed in parts that the model alone decides, and the parts are added in order.
// So threads may take rows or parts, and give the same bits.
#pragma once

#include <map>
#include <vector>

#include "base/team.hpp"
#include "model/row_reader.hpp"
#include "model/shap_walk.hpp"

namespace fastboost {

class Explainer {
 public:
  // The last features are derived ones, and each shares its credit equally among its `sources`.
  Explainer(const Ensemble& ensemble, const std::vector<std::vector<uint32_t>>& sources);

  [[nodiscard]] size_t columns() const { return columns_; }
  // What the trees add when no feature is known and there is no background, by output.
  [[nodiscard]] const std::vector<double>& expected() const { return expected_; }
  [[nodiscard]] size_t useful_threads(size_t rows) const { return 1 + rows * nodes_ / 200'000; }

  // Adds to `values`, which is rows by columns by outputs or, with `pairs`, rows by columns by columns by
  // outputs. Unknown features take their values from each row of `background` in turn, if there is one.
  void explain(const Input& input, const Input* background, bool pairs, double* values, Team& team) const;

 private:
  // A symmetric tree's values depend only on a row's pattern.
  struct Tabulated {
    std::vector<ReplayStep> steps;
    std::vector<uint32_t> slots;
    std::vector<double> values;  // by slot, then by output, then by pattern; padded
  };
  struct Block;

  ShapTree compile(const Tree& tree, double weight, size_t output);
  Tabulated tabulate(const Tree& tree, ShapTree compiled, ShapWalk& walk);
  void add_expected(const ShapTree& tree);
  [[nodiscard]] size_t block_rows(size_t rows, bool pairs, size_t threads) const;
  void load(const Input& input, Range rows, Block& block) const;
  // `plain`: without pairs or a background.
  [[nodiscard]] bool uses_table(size_t tree, bool plain) const {
    return plain && !tables_[tree].steps.empty();
  }
  [[nodiscard]] std::vector<Range> parts(size_t doubles_per_row, bool plain) const;
  [[nodiscard]] std::vector<Block> load_background(const Input& background) const;
  void walk_tree(size_t tree, const Block& block, const std::vector<Block>& background, const ShapSums& sums,
                 ShapWalk& walk) const;
  void add_table(size_t tree, const uint8_t* bytes, const ShapSums& sums) const;
  void write_values(const ShapSums& sums, size_t rows, double scale, double* values) const;
  void write_pairs(const ShapSums& sums, size_t rows, double scale, double* values) const;

  RowReader reader_;
  size_t columns_;
  std::vector<std::vector<uint32_t>> credited_;  // the columns of each slot
  std::vector<double> expected_;
  std::vector<ShapTree> trees_;
  std::vector<Tabulated> tables_;  // by tree; empty where it has none
  std::map<size_t, std::shared_ptr<const Quadrature>> quadratures_;
  size_t nodes_ = 0;
  bool blends_ = false;
};

}  // namespace fastboost
