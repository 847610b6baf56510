#include "split/candidates.hpp"

#include <numeric>

namespace fastboost {
namespace {

constexpr size_t kLine = 8;      // words
constexpr size_t kOverrun = 16;  // the scan reads this far past a group, where no other thread may write

size_t candidate_count(const Feature& feature) {
  if (feature.categorical) return feature.bins();
  return feature.has_missing ? 2 * feature.value_bins - 1 : feature.value_bins - 1;
}

void from_bins(const Feature& feature, const Word* bins, Word* out) {
  const size_t values = feature.value_bins;
  if (feature.categorical) {
    std::copy_n(bins, feature.bins(), out);
  } else if (!feature.has_missing) {
    kernels().cumulate(bins, values - 1, out);
  } else {
    kernels().cumulate(bins, values, out);
    const Word missing = bins[values];
    for (size_t b = 0; b + 1 < values; ++b) out[values + b] = out[b] + missing;
  }
}

}  // namespace

Candidates::Candidates(const Layout& data, size_t threads) : data_(data) {
  const size_t in_panels = data.panels.empty() ? 0 : data.panels.back().bundles.end;
  size_t total = 0;
  for (size_t bundle = 0; bundle < in_panels; ++bundle) total += cost(bundle);
  size_t spent = 0;
  const auto share = [&](size_t bundle) { return (spent + cost(bundle) / 2) * threads / total; };
  for (const Panel& panel : data.panels) {
    for (size_t bundle = panel.bundles.begin; bundle < panel.bundles.end;) {
      const size_t first = bundle;
      for (const size_t own = share(first); bundle < panel.bundles.end && share(bundle) == own; ++bundle)
        spent += cost(bundle);
      add_group({first, bundle});
    }
  }
  for (size_t bundle = in_panels; bundle < data.bundles.size(); ++bundle) add_group({bundle, bundle + 1});
  rank();
}

// A bundle costs its updates, which are alike for all, and the search of its codes.
size_t Candidates::cost(size_t bundle) const { return data_.bundles[bundle].codes + data_.all_rows / 16; }

Range Candidates::groups_of(size_t rank, size_t workers) const {
  std::vector<size_t> spent{0};
  for (size_t bundle = 0; bundle < data_.bundles.size(); ++bundle)
    spent.push_back(spent.back() + cost(bundle));
  const auto first_of = [&](size_t worker) -> size_t {
    return std::partition_point(groups_.begin(), groups_.end(),
                                [&](const Group& group) {
                                  return (spent[group.bundles.begin] + spent[group.bundles.end]) * workers <
                                         2 * worker * spent.back();
                                }) -
           groups_.begin();
  };
  return {first_of(rank), first_of(rank + 1)};
}

void Candidates::add_group(Range bundles) {
  const size_t begin = ranks_.size();
  const size_t first_slot = slots_.size();
  size_t end = begin;
  for (size_t b = bundles.begin; b < bundles.end; ++b) {
    first_slot_.push_back(slots_.size());
    for (const Part& part : data_.bundles[b].parts) {
      for (const uint32_t f : part.features) {
        const Feature& feature = data_.features[f];
        const size_t count = candidate_count(feature);
        // Padding stays zero, and the scan rejects an empty child.
        if (count >= 8 * kLine) end = round_up(end, kLine);
        slots_.push_back({f, static_cast<uint32_t>(end), static_cast<uint32_t>(count),
                          static_cast<uint32_t>(feature.common_bin),
                          !feature.categorical && !feature.has_missing});
        end += count;
        most_bins_ = std::max(most_bins_, feature.bins());
      }
    }
  }
  groups_.push_back({bundles, {first_slot, slots_.size()}, {begin, end}});
  ranks_.resize(round_up(end + kOverrun, kLine));
}

void Candidates::rank() {
  std::vector<uint32_t> first(data_.features.size());
  for (const Slot& slot : slots_) first[slot.feature] = slot.count;
  std::exclusive_scan(first.begin(), first.end(), first.begin(), uint32_t{1});
  for (const Slot& slot : slots_)
    std::iota(&ranks_[slot.offset], &ranks_[slot.offset] + slot.count, first[slot.feature]);
}

const Slot& Candidates::slot_at(size_t position) const {
  return *(std::partition_point(slots_.begin(), slots_.end(),
                                [&](const Slot& s) { return s.offset <= position; }) -
           1);
}

// The common bin of each feature is whatever the total leaves over.
void Candidates::convert_part(const Part& part, const Slot* slots, const Word* cells, Word total, Word* plane,
                              Word* spare) const {
  if (part.plain) {
    from_bins(data_.features[slots->feature], cells, plane + slots->offset);
    return;
  }
  ++cells;
  for (const Slot* slot = slots; slot < slots + part.features.size(); ++slot) {
    Word* out = plane + slot->offset;
    const size_t common = slot->common_bin;
    if (slot->simple) {
      const size_t count = slot->count;
      if (count >= 2 * kLine) {
        kernels().cumulate(cells, common, out);
        kernels().cumulate_from_end(cells + common, count - common, total, out + common);
      } else {
        Word sum = 0;
        for (size_t b = 0; b < common; ++b) out[b] = sum += cells[b];
        sum = total;
        for (size_t b = count; b-- > common;) out[b] = sum -= cells[b];
      }
      cells += count;
      continue;
    }
    const Feature& feature = data_.features[slot->feature];
    const size_t codes = feature.bins() - 1;
    std::copy_n(cells, common, spare);
    spare[common] = total - std::accumulate(cells, cells + codes, Word{0});
    std::copy(cells + common, cells + codes, spare + common + 1);
    from_bins(feature, spare, out);
    cells += codes;
  }
}

void Candidates::convert(size_t bundle, Word* cells, Word total, Word* plane, Word* spare) const {
  const std::vector<Part>& parts = data_.bundles[bundle].parts;
  const Slot* slots = &slots_[first_slot_[bundle]];
  // Sums out the highest digit of a joint code, until only the lowest is left.
  size_t block = data_.bundles[bundle].codes;
  size_t slot = 0;
  for (const Part& part : parts) slot += part.features.size();
  for (size_t i = parts.size() - 1; i > 0; --i) {
    const size_t digits = parts[i].codes;
    block /= digits;
    spare[0] = total;
    for (size_t digit = 1; digit < digits; ++digit) {
      const Word* __restrict from = cells + digit * block;
      Word* __restrict to = cells;
      Word sum = 0;
      for (size_t j = 0; j < block; ++j) {
        sum += from[j];
        to[j] += from[j];
      }
      spare[digit] = sum;
      spare[0] -= sum;
    }
    slot -= parts[i].features.size();
    convert_part(parts[i], slots + slot, spare, total, plane, spare + kByteCells);
  }
  convert_part(parts[0], slots, cells, total, plane, spare);
}

}  // namespace fastboost
