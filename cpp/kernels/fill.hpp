// Adds rows to histogram cells. The floor is one addition to memory per cycle; everything else here hides
// behind those additions.
#pragma once

#include "kernels/simd.hpp"

namespace fastboost {
namespace {

// A panel's rows are prefetched in two steps. On Zen 4, one step from memory into L1 makes a scattered row
// cost up to four times as much.
constexpr size_t kFarAhead = 48;  // rows
constexpr size_t kNearAhead = 8;
constexpr size_t kLeastTiledWidth = 17;

// A row's statistics, ready to add to a cell. Step words go at a time; with Loop, in several steps.
template <size_t Step, bool Loop>
class RowWords {
 public:
  FASTBOOST_INLINE RowWords(const FillRows& rows, size_t row)
      : width_(Loop ? rows.width : Step), words_(rows.words + row * width_), first_(load<Chunk>(words_)) {}

  FASTBOOST_INLINE void add_to(Word* cells, size_t cell) const {
    Word* to = cells + cell * width_;
    store(to, load<Chunk>(to) + first_);
    if constexpr (Loop) {
      for (size_t i = Step; i < width_; i += Step)
        store(to + i, load<Chunk>(to + i) + load<Chunk>(words_ + i));
    }
  }

 private:
  using Chunk = std::conditional_t<Step == 1, Word, Vector<Word, Step == 1 ? 2 : Step>>;
  size_t width_;
  const Word* words_;
  Chunk first_;
};

// Calls use(a null pointer to the RowWords for `width`), which is 1, 2 or a multiple of 4.
template <class Use>
FASTBOOST_INLINE void with_row_words(size_t width, Use use) {
  if (width == 1) {
    use(static_cast<RowWords<1, false>*>(nullptr));
  } else if (width == 2) {
    use(static_cast<RowWords<2, false>*>(nullptr));
  } else {
    use(static_cast<RowWords<(kWords < 4 ? kWords : 4), true>*>(nullptr));
  }
}

// Goes through the rows of a panel. `span` bytes of each are used, and Straddles says whether they can lie in
// two cache lines.
template <bool Straddles>
class PanelRows {
 public:
  FASTBOOST_INLINE PanelRows(const FillRows& rows, const uint8_t* bins, size_t stride, size_t span)
      : rows_(rows), at_(rows.rows), end_(at_ + rows.count), bins_(bins), stride_(stride), span_(span) {
    for (size_t i = 0; i < lesser(kFarAhead, rows.count); ++i) prefetch(at_[i], kIntoL2);
  }

  [[nodiscard]] FASTBOOST_INLINE size_t left() const { return end_ - at_; }

  // Calls use(the next row's bins, its number).
  template <class Use>
  FASTBOOST_INLINE void next(Use use) {
    prefetch(at_[kFarAhead], kIntoL2);
    prefetch(at_[kNearAhead], kIntoL1);
    const size_t row = *at_++;
    use(bins_ + row * stride_, row);
  }

 private:
  template <class Cache>
  FASTBOOST_INLINE void prefetch(size_t row, Cache cache) const {
    cache(bins_ + row * stride_);
    if (Straddles) cache(bins_ + row * stride_ + span_ - 1);
    cache(rows_.words + row * rows_.width);
  }

  FillRows rows_;
  const Row* at_;
  const Row* end_;
  const uint8_t* bins_;
  size_t stride_;
  size_t span_;
};

template <size_t Width>
FASTBOOST_INLINE void add_row(const uint8_t* bins, Word word, Word* __restrict cells) {
#pragma GCC unroll 64
  for (size_t column = 0; column < Width; ++column) cells[column * kCellStride + bins[column]] += word;
}

// Takes a tile of rows at most eight columns at a time, so that their cells stay in L1. Meanwhile the next
// tile is copied, at an even pace. A tile has a plane of statistics, and one of eight bins for each pass.
template <size_t Width, class Source, size_t... Pass>
FASTBOOST_INLINE void fill_in_passes(Source source, const Word* words, Word* tiles, Word* cells,
                                     std::index_sequence<Pass...> /*all*/) {
  constexpr size_t kPasses = sizeof...(Pass);
  const size_t most = lesser(greater(source.left() / 8, size_t{256}), kTileRows) / kPasses * kPasses;
  Word* tile = tiles;
  Word* coming = tiles + kTileWords;
  Word* to = tile;
  const auto copy = [&](const uint8_t* bins, size_t row) __attribute__((always_inline)) {
    *to = words[row];
    ((to[(Pass + 1) * kTilePlane] = load<Word>(bins + lesser(Pass * Width / kPasses, Width - 8))), ...);
    ++to;
  };
  while (to < tile + most && source.left() > 0) source.next(copy);
  for (size_t size = to - tile; size > 0; size = to - tile) {
    to = coming;
    const auto run = [&](auto pass) __attribute__((always_inline)) {
      constexpr size_t kFirst = pass() * Width / kPasses;
      constexpr size_t kSkipped = kFirst > Width - 8 ? kFirst - (Width - 8) : 0;
      const auto add = [&](const Word* at) __attribute__((always_inline)) {
        add_row<(pass() + 1) * Width / kPasses - kFirst>(
            reinterpret_cast<const uint8_t*>(at + (pass() + 1) * kTilePlane) + kSkipped, *at,
            cells + kFirst * kCellStride);
      };
      const Word* at = tile;
      for (const Word* end = at + lesser(size, kPasses * source.left()); at < end; at += kPasses) {
        source.next(copy);
        (add(at + Pass), ...);
      }
      for (; at < tile + size; ++at) add(at);
    };
    (run(std::integral_constant<size_t, Pass>{}), ...);
    Word* const done = tile;
    tile = coming;
    coming = done;
  }
}

template <size_t Width>
void fill_regular(const FillRows& rows, const uint8_t* bins, size_t stride, Word* tiles, Word* cells) {
  const FillRows own{rows.rows, rows.count, rows.words, 1};
  const auto fill = [&](auto source) __attribute__((always_inline)) {
    if constexpr (Width >= kLeastTiledWidth) {
      if (tiles != nullptr) {
        return fill_in_passes<Width>(source, own.words, tiles, cells,
                                     std::make_index_sequence<(Width + 7) / 8>{});
      }
    }
    while (source.left() > 0) {
      source.next([&](const uint8_t* row_bins, size_t row)
                      __attribute__((always_inline)) { add_row<Width>(row_bins, own.words[row], cells); });
    }
  };
  if (Width <= 32 && stride == 32) {
    fill(PanelRows<false>(own, bins, 32, Width));
  } else {
    fill(PanelRows<true>(own, bins, stride, Width));
  }
}

template <size_t... I>
void fill_regular(const FillRows& rows, const FillPanel& panel, Word* cells,
                  std::index_sequence<I...> /*all*/) {
  using Fill = void (*)(const FillRows&, const uint8_t*, size_t, Word*, Word*);
  static constexpr Fill kByWidth[] = {fill_regular<I + 1>...};
  kByWidth[panel.count - 1](rows, panel.bins + panel.columns[0], panel.stride, panel.tiles,
                            cells + panel.offsets[0]);
}

template <class Bin, class Statistics>
void fill_selected(const FillRows rows, const FillPanel panel, Word* __restrict cells) {
  for (PanelRows<true> source(rows, panel.bins, panel.stride, panel.stride); source.left() > 0;) {
    source.next([&](const uint8_t* bins, size_t row) __attribute__((always_inline)) {
      const Statistics statistics(rows, row);
#pragma GCC unroll 4
      for (size_t i = 0; i < panel.count; ++i)
        statistics.add_to(cells, panel.offsets[i] + size_t{load<Bin>(bins + panel.columns[i] * sizeof(Bin))});
    });
  }
}

void fill_panel(const FillRows& rows, const FillPanel& panel, Word* cells) {
  if (panel.regular && rows.width == 1) {
    fill_regular(rows, panel, cells, std::make_index_sequence<kMaxPanelWidth>{});
    return;
  }
  with_row_words(rows.width, [&](auto* tag) {
    using Statistics = std::remove_pointer_t<decltype(tag)>;
    if (panel.two_bytes) {
      fill_selected<uint16_t, Statistics>(rows, panel, cells);
    } else {
      fill_selected<uint8_t, Statistics>(rows, panel, cells);
    }
  });
}

template <class Cell, class Statistics>
void fill_listed(const FillRows rows, const FillLists lists, Word* __restrict cells) {
  const auto* listed = static_cast<const Cell*>(lists.cells);
  for (size_t i = 0; i < rows.count; ++i) {
    kIntoL1(lists.starts + rows.rows[i + kFarAhead]);
    const size_t ahead = rows.rows[i + kNearAhead];
    kIntoL1(listed + lists.starts[ahead]);
    kIntoL1(reinterpret_cast<const char*>(listed + lists.starts[ahead]) + 64);
    kIntoL1(rows.words + ahead * rows.width);
    const size_t row = rows.rows[i];
    const Statistics statistics(rows, row);
    const Cell* end = listed + lists.starts[row + 1];
#pragma GCC unroll 4
    for (const Cell* cell = listed + lists.starts[row]; cell < end; ++cell) statistics.add_to(cells, *cell);
  }
}

void fill_lists(const FillRows& rows, const FillLists& lists, Word* cells) {
  with_row_words(rows.width, [&](auto* tag) {
    using Statistics = std::remove_pointer_t<decltype(tag)>;
    if (lists.four_bytes) {
      fill_listed<uint32_t, Statistics>(rows, lists, cells);
    } else {
      fill_listed<uint16_t, Statistics>(rows, lists, cells);
    }
  });
}

}  // namespace
}  // namespace fastboost
