#include "grow/gradients.hpp"

#include <cmath>
#include <numeric>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "base/profile.hpp"
#include "base/random.hpp"
#include "base/sort.hpp"
#include "kernels/newton.hpp"

namespace fastboost {
namespace {

constexpr size_t kProbedRows = 256;
constexpr double kEnoughUnits = 2;

}  // namespace

Gradients::Gradients(std::vector<GradientView> views, uint64_t seed, const Workplace& place)
    : views_(std::move(views)),
      seed_(seed),
      place_(place),
      all_rows_(place.reducer.all_rows(place.shards.rows())) {
  range_.outputs = views_.size();
  range_.constant_hessian = views_[0].hessian == nullptr;
  find_peaks();
  find_sums();
}

void Gradients::find_peaks() {
  const auto merge = [](const Peaks& a, const Peaks& b) {
    return Peaks{std::max(a.gradient, b.gradient), std::max(a.hessian, b.hessian), a.valid && b.valid};
  };
  std::vector<Peaks> found(place_.shards.count());
  place_.team.for_each(found.size(), [&](size_t shard, size_t) {
    const PhaseTimer timer(Phase::kQuantize);
    Peaks peaks;
    for (const GradientView& view : views_) {
      peaks = merge(peaks, kernels().peaks(view, place_.shards[shard]));
    }
    found[shard] = peaks;
  });
  const Peaks mine = std::accumulate(found.begin(), found.end(), Peaks{}, merge);
  std::array<Word, 2> keys{sort_key(mine.valid ? mine.gradient : HUGE_VAL),
                           sort_key(mine.valid ? mine.hessian : HUGE_VAL)};
  place_.reducer.maximum(keys.data(), keys.size());
  range_.peaks = {key_value(keys[0]), key_value(keys[1]), true};
  require(range_.peaks.gradient < 1e290 && range_.peaks.hessian < 1e290,
          "objective gave a gradient or hessian that is not finite, or a negative hessian");
}

// pass(output, rows) gives the sums of a block.
template <class Pass>
std::vector<Sums> Gradients::sum_over_rows(const Pass& pass) const {
  const size_t outputs = views_.size();
  std::vector<Sums> sums(place_.shards.count() * outputs);
  place_.team.for_each(place_.shards.count(), [&](size_t shard, size_t) {
    const PhaseTimer timer(Phase::kQuantize);
    std::vector<Sums> own(outputs);
    // The outputs take turns within a small tile, because their words lie side by side.
    place_.shards.for_tiles(shard, outputs == 1 ? kMaxRows : 256, [&](Range rows) {
      for (size_t k = 0; k < outputs; ++k) own[k] = own[k] + pass(k, rows);
    });
    std::copy(own.begin(), own.end(), &sums[shard * outputs]);
  });
  for (size_t i = outputs; i < sums.size(); ++i) sums[i % outputs] = sums[i % outputs] + sums[i];
  sums.resize(outputs);
  place_.reducer.sum(reinterpret_cast<Word*>(sums.data()), 3 * outputs);
  return sums;
}

void Gradients::find_sums() {
  const double limit = std::ldexp(1.0, std::min(50, 62 - bit_width(all_rows_)));
  const Scales scales{scale_within(range_.peaks.gradient, limit), scale_within(range_.peaks.hessian, limit)};
  for (const Sums& sums :
       sum_over_rows([&](size_t k, Range rows) { return kernels().magnitudes(views_[k], rows, scales); })) {
    range_.rows = sums.count;
    range_.gradient_sum =
        std::max(range_.gradient_sum, static_cast<double>(sums.gradient + sums.count) / scales.gradient);
    range_.hessian_sum =
        std::max(range_.hessian_sum, static_cast<double>(sums.hessian + sums.count) / scales.hessian);
  }
}

std::vector<Sums> Gradients::quantize(const Encoding& encoding, Word* words) const {
  return sum_over_rows([&](size_t k, Range rows) {
    const auto key = static_cast<uint32_t>(Random(seed_, Purpose::kRounding, k).next());
    Sums sums;
    place_.reducer.for_runs(rows, [&](Range run, uint32_t shift) {
      sums = sums + kernels().quantize(views_[k], run, {encoding.scales, encoding.packing, key, shift},
                                       words + k * encoding.words_per_output(), encoding.width);
    });
    return sums;
  });
}

bool Gradients::starved_by(const Encoding& encoding, double negligible) const {
  std::array<Word, 2> counts{};  // probed, and starved
  for_sampled_rows(all_rows_, kProbedRows, [&](size_t global) {
    const size_t row = place_.reducer.own_row(global).value_or(SIZE_MAX);
    if (row >= place_.shards.rows() || (in_bag() != nullptr && in_bag()[row] == 0)) return;
    for (const GradientView& view : views_) {
      const double gradient = std::abs(Values{view.gradient, 1, view.is_double}[row]);
      const double hessian = hessian_of(view, row);
      const bool coarse = (gradient > 0 && gradient * encoding.scales.gradient < kEnoughUnits) ||
                          (view.hessian != nullptr && hessian * encoding.scales.hessian < kEnoughUnits);
      ++counts[0];
      counts[1] += coarse && hessian > negligible ? 1 : 0;
    }
  });
  place_.reducer.sum(counts.data(), counts.size());
  return 4 * counts[1] > counts[0];
}

std::vector<RealSums> Gradients::sum_by_leaf(const NodeId* leaves, size_t nodes) const {
  const Scales scales = finest_scales(range_);
  const size_t outputs = views_.size();
  const size_t stride = round_up(2 * nodes, 8);
  // Neighbouring rows often share a leaf. Taking turns among copies keeps their additions independent.
  const size_t copies = nodes <= 1024 ? 4 : 1;
  const size_t sets = place_.shards.count() * copies;
  const Buffer<Word> words(sets * outputs * stride);
  place_.team.for_each(place_.shards.count(), [&](size_t shard, size_t) {
    const PhaseTimer timer(Phase::kLeaves);
    for (size_t k = 0; k < outputs; ++k) {
      kernels().sum_leaves(views_[k], place_.shards[shard], scales, leaves,
                           &words[(shard * copies * outputs + k) * stride], outputs * stride, copies);
    }
  });
  for (size_t set = 1; set < sets; ++set)
    kernels().add(words.data(), &words[set * outputs * stride], outputs * stride);
  place_.reducer.sum(words.data(), outputs * stride);
  std::vector<RealSums> sums(nodes * outputs);
  for (size_t i = 0; i < sums.size(); ++i) {
    const auto* pair = reinterpret_cast<const int64_t*>(&words[i % outputs * stride + 2 * (i / outputs)]);
    sums[i] = {static_cast<double>(pair[0]) / scales.gradient, static_cast<double>(pair[1]) / scales.hessian};
  }
  return sums;
}

}  // namespace fastboost
