// One tree's gradients, and the passes over all rows that it takes to use them.
// Every result is the same for any threads and any sharing of the rows among workers.
#pragma once

#include <vector>

#include "base/reducer.hpp"
#include "base/team.hpp"
#include "grow/shards.hpp"
#include "split/encoding.hpp"

namespace fastboost {

// What every step of growing a tree works with.
struct Workplace {
  Team& team;
  const Reducer& reducer;
  Shards shards;
};

struct RealSums {
  double gradient = 0;
  double hessian = 0;
};

inline double hessian_of(const GradientView& view, size_t row) {
  return view.hessian != nullptr ? Values{view.hessian, 1, view.is_double}[row] : view.constant_hessian;
}

class Gradients {
 public:
  // One view for each output. Throws if a value is not finite or a hessian is negative.
  Gradients(std::vector<GradientView> views, uint64_t seed, const Workplace& place);

  [[nodiscard]] const GradientRange& range() const { return range_; }
  [[nodiscard]] const std::vector<GradientView>& views() const { return views_; }
  [[nodiscard]] const uint8_t* in_bag() const { return views_[0].in_bag; }

  // Writes encoding.width words for each row, and returns each output's sums.
  std::vector<Sums> quantize(const Encoding& encoding, Word* words) const;

  // Whether the encoding gives too few units to a quarter of the rows. Those whose hessian is under
  // `negligible` cannot move a leaf, and do not count.
  [[nodiscard]] bool starved_by(const Encoding& encoding, double negligible) const;

  // The sums at full precision, by node and then by output.
  [[nodiscard]] std::vector<RealSums> sum_by_leaf(const NodeId* leaves, size_t nodes) const;

 private:
  void find_peaks();
  void find_sums();
  template <class Pass>
  std::vector<Sums> sum_over_rows(const Pass& pass) const;

  std::vector<GradientView> views_;
  uint64_t seed_;
  const Workplace& place_;
  size_t all_rows_;  // of all workers
  GradientRange range_;
};

}  // namespace fastboost
