#include "round/queries.hpp"

#include <algorithm>
#include <cmath>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/sort.hpp"
#include "kernels/kernels.hpp"

namespace fastboost {

struct alignas(64) Queries::Scratch {
  Buffer<uint32_t> keys;
  Buffer<uint32_t> places;
  Buffer<Row> ordered;
  Buffer<float> floats;
};

Queries::Queries(std::vector<Row> rows, std::vector<size_t> starts)
    : rows_(std::move(rows)), starts_(std::move(starts)) {
  require(!starts_.empty() && starts_[0] == 0 && starts_.back() == rows_.size() &&
              std::adjacent_find(starts_.begin(), starts_.end(), std::greater_equal<>()) == starts_.end() &&
              std::all_of(rows_.begin(), rows_.end(), [&](Row row) { return row < rows_.size(); }),
          "the queries must share out the rows");
  size_t longest = 0;
  for (size_t q = 1; q < starts_.size(); ++q) longest = std::max(longest, starts_[q] - starts_[q - 1]);
  discounts_.resize(longest + kPairPadding);
  for (size_t i = 0; i < longest; ++i)
    discounts_[i] = static_cast<float>(1 / std::log2(static_cast<double>(i + 2)));
}

// Calls visit(the query's span, its rows in order, scratch, thread).
template <class Visit>
void Queries::for_ordered(const double* scores, Team& team, Visit visit) const {
  constexpr size_t kRowsPerTask = 2048;
  const size_t tasks = ceil_div(rows_.size(), kRowsPerTask);
  std::vector<Scratch> scratches(team.size());
  team.for_each(tasks, [&](size_t task, size_t thread) {
    Scratch& scratch = scratches[thread];
    const Range own = tile(rows_.size(), kRowsPerTask, task);
    for (auto start = std::lower_bound(starts_.begin(), starts_.end(), own.begin); *start < own.end;
         ++start) {
      const Range span{start[0], start[1]};
      const Row* rows = &rows_[span.begin];
      uint32_t* keys = scratch.keys.reserve(span.size());
      uint32_t* places = scratch.places.reserve(3 * span.size());
      Row* ordered = scratch.ordered.reserve(span.size());
      for (size_t i = 0; i < span.size(); ++i) keys[i] = sort_key(-scores[rows[i]]) >> 32;
      kernels().rank(keys, span.size(), places);
      for (size_t i = 0; i < span.size(); ++i) ordered[places[i]] = rows[i];
      // The keys hold only the leading bits.
      const auto before = [&](Row a, Row b) { return sort_key(scores[a]) > sort_key(scores[b]); };
      if (!std::is_sorted(ordered, ordered + span.size(), before))
        std::stable_sort(ordered, ordered + span.size(), before);
      visit(span, ordered, scratch, thread);
    }
  });
}

void Queries::order(const double* scores, Row* ordered, Team& team) const {
  for_ordered(scores, team, [&](Range span, const Row* own, Scratch&, size_t) {
    std::copy_n(own, span.size(), ordered + span.begin);
  });
}

void Queries::gradients(const double* scores, const float* gains, size_t truncation, float* gradient,
                        float* hessian, Team& team) const {
  for_ordered(scores, team, [&](Range span, const Row* rows, Scratch& scratch, size_t thread) {
    constexpr size_t kLeadersAtOnce = 256;
    const size_t count = span.size();
    const size_t stride = count + kPairPadding;
    float* score = scratch.floats.reserve(5 * stride);
    std::fill_n(score, 5 * stride, 0.0F);
    float* odds = score + stride;
    float* gain = odds + stride;
    for (size_t i = 0; i < count; ++i) {
      score[i] = static_cast<float>(scores[rows[i]] - scores[rows[0]] / 2 - scores[rows[count - 1]] / 2);
      odds[i] = std::exp(std::clamp(score[i], -80.0F, 80.0F));
      gain[i] = gains[rows[i]];
    }
    const QueryPairs pairs{count,
                           score,
                           odds,
                           gain,
                           truncation > 0 ? discounts_.data() : nullptr,
                           gain + stride,
                           gain + 2 * stride};
    const size_t leaders = truncation > 0 ? std::min(truncation, count) : count;
    double pull = 0;
    for (size_t index = 0; index * kLeadersAtOnce < leaders; ++index) {
      if (index > 0) team.poll(thread);
      pull += 2 * kernels().add_pairs(pairs, tile(leaders, kLeadersAtOnce, index));
    }
    const auto factor =
        static_cast<float>(truncation > 0 && pull > 0 ? std::log1p(pull) / std::log(2) / pull : 1);
    for (size_t i = 0; i < count; ++i) {
      gradient[rows[i]] = factor * pairs.gradient[i];
      hessian[rows[i]] = factor * pairs.hessian[i];
    }
  });
}

}  // namespace fastboost
