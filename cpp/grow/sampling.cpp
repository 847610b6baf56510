#include "grow/sampling.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/profile.hpp"
#include "base/random.hpp"

namespace fastboost {
namespace {

// Importances are counted in buckets instead of sorted. Their squares are scaled to at most 1, and the
// buckets cover 64 octaves below that, each 0.5% of an importance wide.
constexpr size_t kBuckets = 4096;
constexpr int kDroppedBits = 17;
constexpr int32_t kFirstKey = (0x3F800000 >> kDroppedBits) + 1 - static_cast<int32_t>(kBuckets);
constexpr size_t kTile = 1024;

// In MVS, the hessian counts as if a leaf's value were this share of a typical row's Newton step.
constexpr double kMvsHessianShare = 0.25;

size_t bucket_of(float square) {
  int32_t bits = 0;
  std::memcpy(&bits, &square, sizeof bits);
  return std::clamp<int32_t>((bits >> kDroppedBits) - kFirstKey, 0, kBuckets - 1);
}

float bucket_floor(size_t bucket) {
  const int32_t bits = bucket == 0 ? 0 : (static_cast<int32_t>(bucket) + kFirstKey) << kDroppedBits;
  float square = 0;
  std::memcpy(&square, &bits, sizeof square);
  return square;
}

}  // namespace

RowSampler::RowSampler(size_t rows, Team& team, const Reducer& reducer)
    : place_{team, reducer, Shards(rows, team.size())} {}

std::vector<Word> RowSampler::count_importances(const std::vector<GradientView>& views,
                                                double hessian_share) {
  const GradientRange range = Gradients(views, 0, place_).range();
  const double step = range.hessian_sum > 0 ? hessian_share * range.gradient_sum / range.hessian_sum : 0;
  const double peak =
      (range.peaks.gradient + step * range.peaks.hessian) * std::sqrt(static_cast<double>(views.size()));
  const double scale = scale_within(peak, 1);
  squares_.reserve(rows());
  std::vector<Word> counts(place_.shards.count() * kBuckets);
  place_.team.for_each(place_.shards.count(), [&](size_t shard, size_t) {
    const PhaseTimer timer(Phase::kSample);
    Word* own = &counts[shard * kBuckets];
    place_.shards.for_tiles(shard, kTile, [&](Range tile) {
      float* squares = &squares_[tile.begin];
      std::fill_n(squares, tile.size(), 0.0F);
      for (const GradientView& view : views)
        kernels().add_importance(view, tile, {scale, scale * step}, squares);
      for (size_t i = 0; i < tile.size(); ++i) ++own[bucket_of(squares[i])];
    });
  });
  for (size_t shard = 1; shard < place_.shards.count(); ++shard)
    kernels().add(counts.data(), &counts[shard * kBuckets], kBuckets);
  counts.resize(kBuckets);
  place_.reducer.sum(counts.data(), kBuckets);
  counts[0] -=
      std::accumulate(counts.begin(), counts.end(), Word{0}) - range.rows;  // the rows that are not active
  return counts;
}

void RowSampler::draw(RowDraw how, const std::vector<GradientView>& views, const uint8_t* active,
                      uint64_t seed, uint8_t* in_bag) {
  how.key = static_cast<uint32_t>(Random(seed, Purpose::kRowSample).next());
  place_.team.for_each(place_.shards.count(), [&](size_t shard, size_t) {
    const PhaseTimer timer(Phase::kSample);
    static constexpr std::array<float, kTile> kNoImportance{};
    std::array<float, kTile> factors;
    place_.shards.for_tiles(shard, kTile, [&](Range tile) {
      place_.reducer.for_runs(tile, [&, own = how](Range run, uint32_t shift) mutable {
        own.first_row = shift;
        kernels().draw_rows(own, run, views.empty() ? kNoImportance.data() : &squares_[run.begin],
                            in_bag + run.begin, &factors[run.begin - tile.begin]);
      });
      if (active != nullptr) {
        std::transform(in_bag + tile.begin, in_bag + tile.end, active + tile.begin, in_bag + tile.begin,
                       std::bit_and<>());
      }
      for (const GradientView& view : views) {
        for (const void* array : {view.gradient, view.hessian}) {
          const void* values = Values{array, 1, view.is_double}.from(tile.begin).data;
          kernels().scale_rows(const_cast<void*>(values), view.is_double, factors.data(), tile.size());
        }
      }
    });
  });
}

void RowSampler::uniform(double rate, const uint8_t* active, uint64_t seed, uint8_t* in_bag) {
  RowDraw how;
  how.base_chance = static_cast<float>(rate);
  draw(how, {}, active, seed, in_bag);
}

void RowSampler::goss(const std::vector<GradientView>& views, double top_rate, double other_rate,
                      uint64_t seed, uint8_t* in_bag) {
  const std::vector<Word> counts = count_importances(views, 0);
  double wanted = top_rate * static_cast<double>(std::accumulate(counts.begin(), counts.end(), Word{0}));
  size_t bucket = kBuckets - 1;
  for (; bucket > 0 && static_cast<double>(counts[bucket]) <= wanted; --bucket)
    wanted -= static_cast<double>(counts[bucket]);
  RowDraw how;
  how.certain = bucket_floor(bucket + 1);
  how.tied = bucket_floor(bucket);
  how.tied_share = static_cast<float>(wanted / std::max(1.0, static_cast<double>(counts[bucket])));
  how.base_chance = static_cast<float>(other_rate / (1 - top_rate));
  draw(how, views, views[0].in_bag, seed, in_bag);
}

// Finds the importance at which the chance reaches 1, such that the chances add up to the rate.
void RowSampler::mvs(const std::vector<GradientView>& views, double rate, uint64_t seed, uint8_t* in_bag) {
  const std::vector<Word> counts = count_importances(views, kMvsHessianShare);
  std::vector<double> mass_below(kBuckets + 1);
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    const double mass =
        counts[bucket] == 0 ? 0 : static_cast<double>(counts[bucket]) * std::sqrt(bucket_floor(bucket));
    mass_below[bucket + 1] = mass_below[bucket] + mass;
  }
  double wanted = rate * static_cast<double>(std::accumulate(counts.begin(), counts.end(), Word{0}));
  size_t end = kBuckets;
  for (; end > 1; --end) {
    if (counts[end - 1] == 0) continue;
    if (std::sqrt(bucket_floor(end - 1)) * wanted < mass_below[end]) break;
    wanted -= static_cast<double>(counts[end - 1]);
  }
  RowDraw how;
  how.certain = bucket_floor(end);
  if (end > 1) {
    how.chance_per_importance = static_cast<float>(wanted / mass_below[end]);
  } else {
    how.base_chance = static_cast<float>(wanted / std::max(1.0, static_cast<double>(counts[0])));
  }
  draw(how, views, views[0].in_bag, seed, in_bag);
}

}  // namespace fastboost
