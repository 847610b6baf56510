// The one gain scan. Every splitter hands it the left child's sums for a run of candidate splits.
//
// Vectors compute an upper bound on each gain, and float64 settles the few candidates whose bound beats
// the best so far. The winner is therefore the same, whatever the vector width. Nodes that
// share a split add their gains; a node in which the split is not allowed adds nothing.
#pragma once

#include "kernels/newton.hpp"
#include "kernels/simd.hpp"

namespace fastboost {
namespace {

constexpr size_t kChunk = 2048;  // candidates bounded at a time

// Within 1e-9 of its size, by the series of 2 atanh on a mantissa near 1.
FASTBOOST_INLINE Doubles logarithm(Doubles x) {
  constexpr int64_t kRootOfHalf = 0x3FE6A09E667F3BCD;
  const Longs exponent =
      bits_as<Longs>(bits_as<Words>(bits_as<Longs>(x) - kRootOfHalf + (int64_t{1} << 62)) >> 52) - 1024;
  const auto mantissa = bits_as<Doubles>(bits_as<Words>(x) - (bits_as<Words>(exponent) << 52));
  const Doubles z = (mantissa - 1) / (mantissa + 1);
  const Doubles s = z * z;
  return to_doubles(exponent) * 0.6931471805599453 +
         z * (2 + s * (2.0 / 3 + s * (2.0 / 5 + s * (2.0 / 7 + s * (2.0 / 9 + s * (2.0 / 11))))));
}

template <class Int>
struct LeftLanes {
  Int gradient;
  Int hessian;
  Int count;
};

// Reads packed words into 32-bit lanes.
struct PackedReader {
  using Whole = int32_t;
  using Real = float;
  using Int = Ints;
  using Reals = Floats;
  Packing packing;

  [[nodiscard]] FASTBOOST_INLINE LeftLanes<Int> read(const Planes& planes, size_t position) const {
    const auto first = load<Uints>(planes.plane[0] + position);
    const auto second = load<Uints>(planes.plane[0] + position + kWords);
    const Uints low = pick<0, 2>(first, second);
    const Uints high = pick<1, 2>(first, second);
    const Uints middle = low >> packing.count_bits | high << (32 - packing.count_bits);
    return {bits_as<Ints>(high) >> (packing.count_bits + packing.hessian_bits - 32),
            bits_as<Ints>(middle & ((1U << packing.hessian_bits) - 1)),
            bits_as<Ints>(low & ((1U << packing.count_bits) - 1))};
  }
  static FASTBOOST_INLINE Reals real(Int x) { return __builtin_convertvector(x, Floats); }
};

struct WideReader {
  using Whole = int64_t;
  using Real = double;
  using Int = Longs;
  using Reals = Doubles;

  static FASTBOOST_INLINE LeftLanes<Int> read(const Planes& planes, size_t position) {
    return {load<Longs>(planes.plane[0] + position), load<Longs>(planes.plane[1] + position),
            load<Longs>(planes.plane[2] + position)};
  }
  static FASTBOOST_INLINE Reals real(Int x) { return to_doubles(x); }
};

// What both children must hold, as limits on the left child.
struct LeftLimits {
  int64_t min_count;
  int64_t max_count;
  int64_t min_hessian;
  int64_t max_hessian;
};

FASTBOOST_INLINE LeftLimits left_limits(const Criterion& criterion, const ScanNode& node) {
  int64_t hessian = 0;
  for (size_t output = 0; output < criterion.outputs; ++output) hessian += node.total[output].hessian;
  return {criterion.min_count, node.total[0].count - criterion.min_count, criterion.min_hessian,
          hessian - criterion.min_hessian};
}

// The bound on the gains of one node. Plain: one output, and no bounds on the values. Shrinks: alpha counts.
template <class Reader, bool Plain, bool Shrinks = true>
class GainBound {
  using Whole = typename Reader::Whole;
  using Real = typename Reader::Real;
  using Int = typename Reader::Int;
  using Reals = typename Reader::Reals;

 public:
  static constexpr size_t kStep = kLanes<Reals>;

  GainBound(Reader reader, const Criterion& criterion, const ScanNode& node, const ScanJob& job)
      : reader_(reader),
        node_(node),
        first_planes_(node.left[0]),
        first_total_(node.total[0]),
        limits_(left_limits(criterion, node)),
        outputs_(criterion.outputs),
        lambda_(criterion.lambda),
        alpha_(criterion.alpha),
        slack_(1e-6 + 1.2e-7 * static_cast<double>(job.count + criterion.outputs)),
        parent_(node.score - slack_ * __builtin_fabs(node.score)),
        direction_(job.direction),
        entropy_(criterion.entropy) {}

  FASTBOOST_INLINE Reals operator()(size_t position) const {
    LeftLanes<Int> left = reader_.read(first_planes_, position);
    Reals score;
    Reals disorder{};
    if constexpr (Plain) {
      score = plain_score(left);
    } else {
      score = bounded_score(left, 0, disorder);
      for (size_t output = 1; output < outputs_; ++output) {
        const LeftLanes<Int> more = reader_.read(node_.left[output], position);
        score += bounded_score(more, output, disorder);
        left.hessian += more.hessian;
      }
    }
    // The sign bit is set where any limit is broken.
    const Int broken = (left.count - Whole(limits_.min_count)) | (Whole(limits_.max_count) - left.count) |
                       (left.hessian - Whole(limits_.min_hessian)) |
                       (Whole(limits_.max_hessian) - left.hessian);
    const Reals gain = broken < 0 ? Reals{} : score - parent_;
    return Plain ? gain : (disorder > 0 ? Reals{} : gain);
  }

 private:
  [[nodiscard]] FASTBOOST_INLINE Reals plain_score(const LeftLanes<Int>& left) const {
    const auto real_gradient = [&](Int sum) {
      return Shrinks ? soft_threshold(Reader::real(sum), alpha_, slack_) : Reader::real(sum);
    };
    const Reals left_gradient = real_gradient(left.gradient);
    const Reals right_gradient = real_gradient(Whole(first_total_.gradient) - left.gradient);
    const Reals left_hessian = Reader::real(left.hessian) + lambda_;
    const Reals right_hessian = Reader::real(Whole(first_total_.hessian) - left.hessian) + lambda_;
    return (left_gradient * left_gradient * right_hessian + right_gradient * right_gradient * left_hessian) /
           (left_hessian * right_hessian) * (1 + slack_);
  }

  FASTBOOST_INLINE Reals bounded_score(const LeftLanes<Int>& left, size_t output, Reals& disorder) const {
    const Sums& total = node_.total[output];
    const auto fit = [&](Int gradient, Int hessian) {
      if constexpr (std::is_same_v<Real, double>) {
        if (entropy_) {
          const Reals weight = -Reader::real(gradient);
          const Reals share =
              greater(weight, splat<Reals>(0.5)) / greater(Reader::real(hessian), splat<Reals>(1.0));
          return NewtonFit<Reals>{share, weight * (logarithm(share) * (1 - slack_) + 1e-15)};
        }
      }
      return newton_fit(Reader::real(gradient), Reader::real(hessian), lambda_, alpha_,
                        Real(node_.bounds[output].lower), Real(node_.bounds[output].upper), slack_);
    };
    const auto left_fit = fit(left.gradient, left.hessian);
    const auto right_fit = fit(Whole(total.gradient) - left.gradient, Whole(total.hessian) - left.hessian);
    disorder = greater(disorder, (left_fit.value - right_fit.value) * direction_);
    return left_fit.score + right_fit.score;
  }

  Reader reader_;
  ScanNode node_;
  Planes first_planes_;
  Sums first_total_;
  LeftLimits limits_;
  size_t outputs_;
  Real lambda_;
  Real alpha_;
  Real slack_;
  Real parent_;
  Real direction_;
  bool entropy_;
};

// Returns the highest of the sums. Lanes past the end of the chunk get nothing.
template <bool First, class Bound>
FASTBOOST_INLINE float add_bounds(const Bound bound, Range chunk, float* __restrict bounds) {
  using Narrow = Vector<float, Bound::kStep>;
  Narrow highest{};
  const auto add = [&](Narrow gains) {
    if (!First) gains += load<Narrow>(bounds);
    store(bounds, gains);
    highest = greater(highest, gains);
    bounds += Bound::kStep;
  };
  size_t position = chunk.begin;
  for (; position + Bound::kStep <= chunk.end; position += Bound::kStep)
    add(__builtin_convertvector(bound(position), Narrow));
  if (position < chunk.end) {
    const auto inside = lane_numbers<Narrow>() < static_cast<float>(chunk.end - position);
    add(inside ? __builtin_convertvector(bound(position), Narrow) : Narrow{});
  }
  store(bounds, Floats{});
  return lane_max(highest);
}

template <class Reader>
__attribute__((flatten)) float add_bounds(Reader reader, const Criterion& criterion, const ScanJob& job,
                                          const ScanNode& node, Range chunk, bool first, float* bounds) {
  const auto add = [&](auto bound) {
    return first ? add_bounds<true>(bound, chunk, bounds) : add_bounds<false>(bound, chunk, bounds);
  };
  // Beyond this lambda, the products of the plain formula would overflow a float.
  if (criterion.outputs == 1 && !criterion.bounded && !criterion.entropy && criterion.lambda < 0x1p50) {
    return criterion.alpha == 0 ? add(GainBound<Reader, true, false>(reader, criterion, node, job))
                                : add(GainBound<Reader, true>(reader, criterion, node, job));
  }
  return add(GainBound<Reader, false>(reader, criterion, node, job));
}

// Returns the highest bound.
float bound_chunk(const Criterion& criterion, const ScanJob& job, Range chunk, float* bounds) {
  bool first = true;
  float highest = 0;
  for (const ScanNode* node = job.nodes; node < job.nodes + job.count; ++node) {
    const LeftLimits limits = left_limits(criterion, *node);
    if (limits.min_count > limits.max_count || limits.min_hessian > limits.max_hessian) continue;
    highest = node->packed
                  ? add_bounds(PackedReader{criterion.packing}, criterion, job, *node, chunk, first, bounds)
                  : add_bounds(WideReader{}, criterion, job, *node, chunk, first, bounds);
    first = false;
  }
  return highest;
}

double exact_gain(const Criterion& criterion, const ScanNode& node, size_t position, int direction) {
  const LeftLimits limits = left_limits(criterion, node);
  double score = 0;
  int64_t hessian = 0;
  for (size_t output = 0; output < criterion.outputs; ++output) {
    const Sums left = sums_at(node.left[output], node.packed, criterion.packing, position);
    if (left.count < limits.min_count || left.count > limits.max_count) return 0;
    const auto left_fit = fit_sums(criterion, left, node.bounds[output]);
    const auto right_fit = fit_sums(criterion, node.total[output] - left, node.bounds[output]);
    if ((left_fit.value - right_fit.value) * direction > 0) return 0;
    score += left_fit.score + right_fit.score;
    hessian += left.hessian;
  }
  return hessian < limits.min_hessian || hessian > limits.max_hessian ? 0 : score - node.score;
}

bool settle(const Criterion& criterion, const ScanJob& job, size_t position, Winner& best) {
  double gain = 0;
  for (size_t i = 0; i < job.count; ++i) gain += exact_gain(criterion, job.nodes[i], position, job.direction);
  gain = comparable(gain);
  if (gain < best.gain) return false;
  const uint32_t rank = job.ranks != nullptr ? job.ranks[position] : static_cast<uint32_t>(position);
  if (gain == best.gain && rank >= best.rank) return false;
  best = {gain, rank, position};
  return true;
}

bool scan(const Criterion& criterion, const ScanJob& job, Winner& best) {
  alignas(kVectorBytes) float bounds[kChunk + 2 * kFloats];
  bool improved = false;
  for (size_t begin = job.candidates.begin; begin < job.candidates.end; begin += kChunk) {
    const size_t size = lesser(kChunk, job.candidates.end - begin);
    const float highest = bound_chunk(criterion, job, {begin, begin + size}, bounds);
    if (highest <= 0 || highest < best.gain) continue;
    const auto for_at_least = [&](float low, auto visit) {
      for (size_t i = 0; i < size; i += kFloats) {
        for (uint32_t mask = at_least(load<Floats>(bounds + i), splat<Floats>(low)); mask != 0;
             mask &= mask - 1) {
          visit(i + __builtin_ctz(mask));
        }
      }
    };
    // Those near the highest go first. Their gain nearly always rules out all the others.
    const float near = greater(highest * (1 - 0x1p-12F), __FLT_MIN__);
    for_at_least(near, [&](size_t i) {
      if (bounds[i] >= best.gain) improved |= settle(criterion, job, begin + i, best);
    });
    if (best.gain >= near) continue;
    for_at_least(greater(static_cast<float>(best.gain), __FLT_MIN__), [&](size_t i) {
      if (bounds[i] < near) improved |= settle(criterion, job, begin + i, best);
    });
  }
  return improved;
}

}  // namespace
}  // namespace fastboost
