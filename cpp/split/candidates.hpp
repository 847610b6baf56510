// A node's histogram in the form that the scan wants: the left child's sums for each candidate split.
// That form is linear in the cells, so a sibling's is still one subtraction.
//
// A numeric feature with m bins has the candidates "up to bin b" for b < m - 1. With missing values it has
// m of those, which send missing right, and then m - 1 that send it left. A categorical feature has each
// bin alone.
#pragma once

#include <vector>

#include "data/page.hpp"

namespace fastboost {

// One feature's candidates.
struct Slot {
  uint32_t feature = 0;
  uint32_t offset = 0;
  uint32_t count = 0;
  uint32_t common_bin = 0;
  bool simple = false;  // numeric, and never missing
};

// A run of bundles that one task handles.
struct Group {
  Range bundles;
  Range slots;
  Range positions;
};

class Candidates {
 public:
  // Groups do not cross panels, and there are enough of them to share among `threads`.
  Candidates(const Layout& data, size_t threads);

  [[nodiscard]] size_t size() const { return ranks_.size(); }
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  // The run of groups that a worker searches.
  [[nodiscard]] Range groups_of(size_t rank, size_t workers) const;
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  [[nodiscard]] const Slot& slot_at(size_t position) const;

  // Orders the positions by feature, and then by bin.
  [[nodiscard]] const uint32_t* ranks() const { return ranks_.data(); }

  // Turns one plane of a bundle's cells, which it overwrites, into its part of `plane`. `total` is the
  // node's sum in that plane, and `spare` has room for spare_size() words.
  void convert(size_t bundle, Word* cells, Word total, Word* plane, Word* spare) const;
  [[nodiscard]] size_t spare_size() const { return 2 * kByteCells + most_bins_; }

 private:
  [[nodiscard]] size_t cost(size_t bundle) const;
  void add_group(Range bundles);
  void rank();
  void convert_part(const Part& part, const Slot* slots, const Word* cells, Word total, Word* plane,
                    Word* spare) const;

  const Layout& data_;
  std::vector<Group> groups_;
  std::vector<Slot> slots_;
  std::vector<size_t> first_slot_;  // by bundle
  std::vector<uint32_t> ranks_;
  size_t most_bins_ = 0;
};

}  // namespace fastboost
