// Chooses the rows of a round. Each row is drawn on its own, with a chance that the method sets.
//
// GOSS (Ke et al., 2017, algorithm 2) keeps the rows with the largest gradients and draws evenly from the
// rest. Minimal variance sampling (Ibragimov and Gusev, 2019) makes the chance proportional to the
// gradient. Both divide a drawn row's gradient and hessian by its chance, which keeps the sums unbiased.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "grow/gradients.hpp"

namespace fastboost {

class RowSampler {
 public:
  RowSampler(size_t rows, Team& team, const Reducer& reducer);

  [[nodiscard]] size_t rows() const { return place_.shards.rows(); }

  // Each of these writes `in_bag`, drawing only from the `active` rows, or from those in the views' bag.
  // The last two also write to the arrays behind the views, which need hessians.
  void uniform(double rate, const uint8_t* active, uint64_t seed, uint8_t* in_bag);
  void goss(const std::vector<GradientView>& views, double top_rate, double other_rate, uint64_t seed,
            uint8_t* in_bag);
  void mvs(const std::vector<GradientView>& views, double rate, uint64_t seed, uint8_t* in_bag);

 private:
  std::vector<Word> count_importances(const std::vector<GradientView>& views, double hessian_share);
  void draw(RowDraw how, const std::vector<GradientView>& views, const uint8_t* active, uint64_t seed,
            uint8_t* in_bag);

  Workplace place_;
  Buffer<float> squares_;  // of each row's importance
};

}  // namespace fastboost
