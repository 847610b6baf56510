#include "grow/column_mapping.hpp"

#include <utility>

#include "base/errors.hpp"

namespace fastboost {

size_t find_column(const ColumnIndices& columns, size_t column) {
  const auto found = std::lower_bound(columns.begin(), columns.end(), column);
  require(found != columns.end() && *found == column, "the feature is not a non-empty column of X");
  return found - columns.begin();
}

TreeOptions to_selected_columns(TreeOptions options, const ColumnIndices& columns) {
  if (!options.rules.monotone.empty()) {
    const std::vector<int> directions = std::exchange(options.rules.monotone, {});
    for (const uint32_t column : columns) options.rules.monotone.push_back(directions.at(column));
  }
  for (std::vector<uint32_t>& group : options.features.interaction_groups) {
    for (const uint32_t column : std::exchange(group, {})) {
      if (std::binary_search(columns.begin(), columns.end(), column))
        group.push_back(find_column(columns, column));
    }
  }
  return options;
}

Tree to_selected_columns(Tree tree, const ColumnIndices& columns) {
  for (Node& node : tree.nodes) {
    if (!node.is_leaf()) node.feature = static_cast<int32_t>(find_column(columns, node.feature));
  }
  return tree;
}

void restore_source_columns(Tree& tree, const ColumnIndices& columns) {
  for (Node& node : tree.nodes) {
    if (!node.is_leaf()) node.feature = static_cast<int32_t>(columns[node.feature]);
  }
}

}  // namespace fastboost
