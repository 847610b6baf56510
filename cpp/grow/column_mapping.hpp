// A learner sees only the columns that store values. These functions translate between its feature indices
// and those of X.
#pragma once

#include "base/matrix.hpp"
#include "grow/grower.hpp"

namespace fastboost {

// The position of `column` in `columns`. Throws if it is absent.
size_t find_column(const ColumnIndices& columns, size_t column);

// Restricts the monotone and interaction constraints to `columns`.
TreeOptions to_selected_columns(TreeOptions options, const ColumnIndices& columns);

Tree to_selected_columns(Tree tree, const ColumnIndices& columns);
void restore_source_columns(Tree& tree, const ColumnIndices& columns);

}  // namespace fastboost
