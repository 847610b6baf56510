#include "model/row_reader.hpp"

#include <array>
#include <cstring>

namespace fastboost {

size_t row_count(const Input& input) {
  return std::visit([](const auto& view) { return view.rows; }, input);
}

RowReader::RowReader(const Ensemble& ensemble, Range trees, size_t most_leaves, size_t most_bytes)
    : slots_(ensemble.features(), kUnused) {
  require(trees.begin <= trees.end && trees.end <= ensemble.trees().size(),
          "the range of trees is out of bounds");
  std::vector<const Tree*> small;
  size_t splits = 0;  // categorical ones, of which eight share a table
  size_t codes = 0;
  for (size_t t = trees.begin; t < trees.end; ++t) {
    const Tree& tree = ensemble.trees()[t];
    for (const Node& node : tree.nodes) {
      if (node.is_leaf()) continue;
      slots_[node.feature] = 0;
      if (node.categories == 0 || tree.leaves() > most_leaves) continue;
      ++splits;
      codes = std::max<size_t>(codes, tree.categories[node.first_category + node.categories - 1]);
    }
    has_bytes_.push_back(tree.leaves() <= most_leaves && splits * codes / 8 <= most_bytes);
    if (has_bytes_.back()) small.push_back(&tree);
  }
  for (uint32_t feature = 0; feature < slots_.size(); ++feature) {
    if (slots_[feature] == kUnused) continue;
    slots_[feature] = used_.size();
    used_.push_back(feature);
  }
  bytes_ = ByteColumns(small, slots_, used_.size());
}

void RowReader::check(const Input& input) const {
  const auto* table = std::get_if<Table>(&input);
  require((table != nullptr ? table->columns.size() : std::get<SparseRows>(input).columns) == slots_.size(),
          "X does not have the model's number of features");
}

void RowReader::load_values(const Input& input, Range rows, double* values) const {
  const size_t stride = used_.size();
  if (const auto* table = std::get_if<Table>(&input)) {
    for (size_t slot = 0; slot < stride; ++slot) {
      const Values column = table->columns[used_[slot]].values;
      for (size_t i = 0; i < rows.size(); ++i) values[i * stride + slot] = column[rows.begin + i];
    }
    return;
  }
  const auto& sparse = std::get<SparseRows>(input);
  std::fill_n(values, rows.size() * stride, sparse.absent);
  for_entries(sparse, rows,
              [&](size_t row, size_t slot, double value) { values[row * stride + slot] = value; });
}

// Row-major columns are transposed a strip at a time, unless few of the strip are used.
void RowReader::load_dense_bytes(const Table& table, Range rows, uint8_t* bytes) const {
  constexpr size_t kWorthwhile = 3;
  alignas(kStripBytes) std::array<std::byte, kStripBytes * kStripStride> strip;
  for (size_t slot = 0; slot < used_.size();) {
    const Values& own = table.columns[used_[slot]].values;
    const size_t item = own.is_double ? sizeof(double) : sizeof(float);
    const size_t end = std::min(used_[slot] + kStripBytes / item, table.adjacent);
    if (end < kStripBytes / item || slot + kWorthwhile > used_.size() ||
        used_[slot + kWorthwhile - 1] >= end) {
      bytes_.encode(slot++, own.from(rows.begin), rows.size(), bytes);
      continue;
    }
    const size_t first = end - kStripBytes / item;
    kernels().transpose(table.columns[first].values.from(rows.begin), rows.size(), strip.data());
    for (; slot < used_.size() && used_[slot] < end; ++slot) {
      const Values column{&strip[(used_[slot] - first) * kStripStride * item], 1, own.is_double};
      bytes_.encode(slot, column, round_up(rows.size(), kSearchStep), bytes);
    }
  }
}

void RowReader::load_bytes(const Input& input, Range rows, uint8_t* bytes) const {
  if (const auto* table = std::get_if<Table>(&input)) return load_dense_bytes(*table, rows, bytes);
  const auto& sparse = std::get<SparseRows>(input);
  for (size_t slot = 0; slot < used_.size(); ++slot) bytes_.encode_one(slot, sparse.absent, bytes);
  for (size_t column = 0; column < bytes_.size(); ++column) {
    std::memset(bytes + column * kReplayRows, bytes[column * kReplayRows], kReplayRows);
  }
  for_entries(sparse, rows,
              [&](size_t row, size_t slot, double value) { bytes_.encode_one(slot, value, bytes + row); });
}

}  // namespace fastboost
