// Binned rows, held twice: by column for partitioning them, and by row for filling histograms. All pages of
// a table, on all workers, have one layout.
//
// Each code of each bundle has one histogram cell. Bundle b's cells start at first_cell[b].
#pragma once

#include <vector>

#include "data/bundles.hpp"
#include "kernels/kernels.hpp"

namespace fastboost {

// A run of bundles whose codes are stored row-major.
struct Panel {
  Range bundles;
  bool two_bytes = false;
  size_t stride = 0;
};

struct Layout {
  size_t all_rows = 0;
  std::vector<Feature> features;
  std::vector<Bundle> bundles;
  std::vector<size_t> first_cell;  // and the number of cells, last
  std::vector<Panel> panels;
};

// For each row, the cells of its listed codes.
struct RowLists {
  Buffer<uint64_t> starts;
  Buffer<uint8_t> cells;
  bool four_bytes = false;
  size_t entries = 0;
};

struct Page {
  size_t rows = 0;
  std::vector<BinColumn> columns;
  std::vector<Buffer<uint8_t>> panels;
  RowLists lists;
};

Layout make_layout(size_t all_rows, std::vector<Feature> features, std::vector<Bundle> bundles);

Page make_page(const Layout& layout, size_t rows, std::vector<BinColumn> columns, Team& team);

}  // namespace fastboost
