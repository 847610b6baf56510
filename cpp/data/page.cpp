#include "data/page.hpp"

#include <numeric>

#include "base/errors.hpp"
#include "base/profile.hpp"

namespace fastboost {
namespace {

constexpr size_t kPanelWidth = 32;
constexpr size_t kTileRows = 4096;

void lay_out_cells(Layout& data) {
  size_t cells = 0;
  for (const Bundle& bundle : data.bundles) {
    data.first_cell.push_back(cells);
    cells += bundle.listed ? bundle.codes
                           : round_up(std::max(kByteCells, bundle.codes), 8) + kCellStride - kByteCells;
  }
  require(cells <= INT32_MAX, "X has too many bins in all: lower max_bin");
  data.first_cell.push_back(cells);
}

void add_panels(Layout& data, Range bundles, bool two_bytes) {
  const size_t step = bundles.size() <= kMaxPanelWidth ? kMaxPanelWidth : kPanelWidth;
  for (size_t index = 0; index * step < bundles.size(); ++index) {
    const Range own = tile(bundles.size(), step, index);
    const size_t bytes = own.size() * (two_bytes ? 2 : 1);
    // A power of two keeps each row within one cache line, which is worth some padding.
    const size_t aligned = size_t{1} << bit_width(bytes - 1);
    const size_t stride = 4 * bytes >= 3 * aligned ? aligned : bytes;
    data.panels.push_back({{bundles.begin + own.begin, bundles.begin + own.end}, two_bytes, stride});
  }
}

// Writes one tile of rows into the panels, and collects its lists.
class TileWriter {
 public:
  TileWriter(const Layout& layout, Page& page, Range rows)
      : data_(layout), page_(page), rows_(rows), codes_(rows.size()), digits_(rows.size()) {}

  // Returns the tile's cells in row order, and leaves each row's number of them in starts[row + 1].
  std::vector<uint32_t> write() && {
    for (size_t p = 0; p < data_.panels.size(); ++p) {
      const Panel& panel = data_.panels[p];
      for (size_t b = panel.bundles.begin; b < panel.bundles.end; ++b)
        write_bundle(b, panel, page_.panels[p].data());
    }
    for (size_t b = 0; b < data_.bundles.size(); ++b) {
      if (!data_.bundles[b].listed) continue;
      for_codes(data_.bundles[b].parts[0], [&](size_t row, size_t code) { list(row, b, code); });
    }
    return cells_by_row();
  }

 private:
  struct Entry {
    uint32_t row;  // within the tile
    uint32_t cell;
  };

  void list(size_t row, size_t bundle, size_t code) {
    entries_.push_back({static_cast<uint32_t>(row), static_cast<uint32_t>(data_.first_cell[bundle] + code)});
  }

  // Calls visit(row within the tile, code) for each non-zero code of a part that is not plain.
  template <class Visit>
  void for_codes(const Part& part, Visit visit) const {
    size_t first = 1;
    for (const uint32_t f : part.features) {
      const size_t common = data_.features[f].common_bin;
      page_.columns[f].for_uncommon(common, rows_, [&](Row row, size_t bin) {
        visit(row - rows_.begin, first + bin - (bin > common ? 1 : 0));
      });
      first += data_.features[f].bins() - 1;
    }
  }

  void code_part(const Part& part, size_t bundle, std::vector<uint16_t>& codes) {
    const BinColumn& column = page_.columns[part.features[0]];
    if (part.plain && !column.listed) {
      column.with_bins(
          [&](const auto* bins) { std::copy_n(bins + rows_.begin, rows_.size(), codes.data()); });
    } else if (part.plain) {
      const size_t common = data_.features[part.features[0]].common_bin;
      std::fill(codes.begin(), codes.end(), common);
      column.for_uncommon(common, rows_, [&](Row row, size_t bin) { codes[row - rows_.begin] = bin; });
    } else {
      std::fill(codes.begin(), codes.end(), 0);
      for_codes(part, [&](size_t row, size_t code) {
        if (codes[row] == 0) {
          codes[row] = code;
        } else {
          list(row, bundle, code);
        }
      });
    }
  }

  void write_bundle(size_t b, const Panel& panel, uint8_t* stored) {
    const std::vector<Part>& parts = data_.bundles[b].parts;
    code_part(parts.back(), b, codes_);
    for (size_t i = parts.size() - 1; i-- > 0;) {
      code_part(parts[i], b, digits_);
      const auto radix = static_cast<uint16_t>(parts[i].codes);
      for (size_t row = 0; row < codes_.size(); ++row) codes_[row] = codes_[row] * radix + digits_[row];
    }
    const auto write = [count = codes_.size(), codes = codes_.data()](auto* to, size_t stride) {
#pragma GCC unroll 8
      for (size_t row = 0; row < count; ++row) to[row * stride] = codes[row];
    };
    uint8_t* first_row = stored + rows_.begin * panel.stride;
    const size_t column = b - panel.bundles.begin;
    if (panel.two_bytes) {
      write(reinterpret_cast<uint16_t*>(first_row) + column, panel.stride / 2);
    } else {
      write(first_row + column, panel.stride);
    }
  }

  std::vector<uint32_t> cells_by_row() {
    if (entries_.empty()) return {};
    uint64_t* counts = page_.lists.starts.data() + rows_.begin + 1;
    for (const Entry& entry : entries_) ++counts[entry.row];
    std::vector<size_t> next(rows_.size());
    std::exclusive_scan(counts, counts + rows_.size(), next.begin(), size_t{0});
    std::vector<uint32_t> cells(entries_.size());
    for (const Entry& entry : entries_) cells[next[entry.row]++] = entry.cell;
    return cells;
  }

  const Layout& data_;
  Page& page_;
  Range rows_;
  std::vector<uint16_t> codes_;
  std::vector<uint16_t> digits_;
  std::vector<Entry> entries_;
};

// Each tile searches every listed column, so very sparse data gets taller tiles.
size_t tile_rows(const Page& data) {
  size_t listed = 0;
  size_t entries = data.rows;
  for (const BinColumn& column : data.columns) {
    listed += column.listed ? 1 : 0;
    entries += column.rows.size();
  }
  return std::max(kTileRows, data.rows / ceil_div(entries, 32 * std::max<size_t>(listed, 1)));
}

void join_lists(const Layout& layout, Page& data, std::vector<std::vector<uint32_t>>& tiles, size_t step,
                Team& team) {
  RowLists& lists = data.lists;
  for (const auto& cells : tiles) lists.entries += cells.size();
  if (lists.entries == 0) {
    lists.starts = {};
    return;
  }
  std::partial_sum(lists.starts.data(), lists.starts.data() + data.rows + 1, lists.starts.data());
  lists.four_bytes = layout.first_cell.back() > UINT16_MAX;
  lists.cells = Buffer<uint8_t>(lists.entries * (lists.four_bytes ? 4 : 2));
  team.for_each(tiles.size(), [&](size_t index, size_t) {
    const std::vector<uint32_t> cells = std::move(tiles[index]);
    const size_t start = lists.starts[index * step];
    if (lists.four_bytes) {
      std::copy(cells.begin(), cells.end(), reinterpret_cast<uint32_t*>(lists.cells.data()) + start);
    } else {
      std::copy(cells.begin(), cells.end(), reinterpret_cast<uint16_t*>(lists.cells.data()) + start);
    }
  });
}

}  // namespace

Layout make_layout(size_t all_rows, std::vector<Feature> features, std::vector<Bundle> bundles) {
  Layout layout{all_rows, std::move(features), std::move(bundles), {}, {}};
  lay_out_cells(layout);
  const auto count = [&](auto test) -> size_t {
    return std::count_if(layout.bundles.begin(), layout.bundles.end(), test);
  };
  const size_t bytes = count([](const Bundle& b) { return !b.listed && b.codes <= kByteCells; });
  add_panels(layout, {0, bytes}, false);
  add_panels(layout, {bytes, count([](const Bundle& b) { return !b.listed; })}, true);
  return layout;
}

Page make_page(const Layout& layout, size_t rows, std::vector<BinColumn> columns, Team& team) {
  Page page{rows, std::move(columns), {}, {}};
  for (const Panel& panel : layout.panels) page.panels.emplace_back(rows * panel.stride);
  if (std::any_of(layout.bundles.begin(), layout.bundles.end(),
                  [](const Bundle& b) { return b.listed || b.parts[0].conflicts; })) {
    page.lists.starts = Buffer<uint64_t>(rows + 1);
  }
  const size_t step = tile_rows(page);
  std::vector<std::vector<uint32_t>> tiles(ceil_div(rows, step));
  team.for_each(tiles.size(), [&](size_t index, size_t) {
    const PhaseTimer timer(Phase::kBin);
    tiles[index] = TileWriter(layout, page, tile(rows, step, index)).write();
  });
  join_lists(layout, page, tiles, step, team);
  return page;
}

}  // namespace fastboost
