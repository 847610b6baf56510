// Reads blocks of the caller's rows, but only the features that some trees use: as values, or as bytes.
#pragma once

#include <variant>
#include <vector>

#include "base/errors.hpp"
#include "model/byte_columns.hpp"

namespace fastboost {

using Input = std::variant<Table, SparseRows>;  // a Table here has dense columns only

size_t row_count(const Input& input);

class RowReader {
 public:
  // Bytes are made only for the trees of at most `most_leaves`, while their categories' tables fit
  // `most_bytes`.
  RowReader(const Ensemble& ensemble, Range trees, size_t most_leaves, size_t most_bytes);

  // By tree, counted from the first.
  [[nodiscard]] const std::vector<bool>& has_bytes() const { return has_bytes_; }

  // The features in use, ascending. A slot is a position here.
  [[nodiscard]] const std::vector<uint32_t>& used() const { return used_; }
  // By feature.
  [[nodiscard]] const std::vector<uint32_t>& slots() const { return slots_; }
  [[nodiscard]] size_t block_bytes() const { return bytes_.size() * kReplayRows; }

  // The test on bytes that decides a split. All splits must be placed before any bytes are loaded.
  ReplayStep place(const Tree& tree, const Node& node) {
    return bytes_.place(tree, node, slots_[node.feature]);
  }

  void check(const Input& input) const;
  // Calls visit(row within `rows`, slot, value) for each stored entry of a used feature.
  template <class Visit>
  void for_entries(const SparseRows& sparse, Range rows, Visit visit) const {
    for (size_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t i = sparse.starts[row]; i < sparse.starts[row + 1]; ++i) {
        const auto feature = static_cast<size_t>(sparse.indices[i]);
        require(feature < slots_.size(), "X has a column index out of range");
        if (slots_[feature] != kUnused) visit(row - rows.begin, slots_[feature], sparse.values[i]);
      }
    }
  }
  // Rows by slots.
  void load_values(const Input& input, Range rows, double* values) const;
  // At most kReplayRows.
  void load_bytes(const Input& input, Range rows, uint8_t* bytes) const;

 private:
  static constexpr uint32_t kUnused = UINT32_MAX;

  void load_dense_bytes(const Table& table, Range rows, uint8_t* bytes) const;

  std::vector<uint32_t> used_;
  std::vector<uint32_t> slots_;
  std::vector<bool> has_bytes_;
  ByteColumns bytes_;
};

}  // namespace fastboost
