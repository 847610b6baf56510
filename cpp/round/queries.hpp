// Rows grouped into queries: their order by score, and the gradients of their pairs.
//
// A pair's loss is log(1 + exp(worse - better)) (Burges et al., 2005). LambdaMART weights it by what swapping
// the two would do to NDCG (Burges, 2010), and normalises as LightGBM's `lambdarank_norm` does.
#pragma once

#include <vector>

#include "base/team.hpp"

namespace fastboost {

class Queries {
 public:
  // Query q has rows[starts[q]] up to rows[starts[q + 1]]. Equal scores keep that order.
  Queries(std::vector<Row> rows, std::vector<size_t> starts);

  [[nodiscard]] size_t rows() const { return rows_.size(); }

  // The rows, query by query, from the highest score down.
  void order(const double* scores, Row* ordered, Team& team) const;

  // `gains` are by row, and divided by their query's best DCG. With a `truncation` of zero, this is RankNet.
  void gradients(const double* scores, const float* gains, size_t truncation, float* gradient, float* hessian,
                 Team& team) const;

 private:
  struct Scratch;

  template <class Visit>
  void for_ordered(const double* scores, Team& team, Visit visit) const;

  std::vector<Row> rows_;
  std::vector<size_t> starts_;
  std::vector<float> discounts_;
};

}  // namespace fastboost
