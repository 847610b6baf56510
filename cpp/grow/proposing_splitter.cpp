#include "grow/proposing_splitter.hpp"

#include "base/errors.hpp"
#include "base/profile.hpp"

namespace fastboost {

ProposingSplitter::ProposingSplitter(const ProposalData& source, const SplitRules& rules,
                                     const Workplace& place)
    : source_(source),
      rules_(rules),
      place_(place),
      weights_(source.table.rows),
      columns_(bin_columns(source.table, source.levels, source.max_bins, place.team)),
      varying_(varying_features(columns_.features)) {
  require(place.reducer.workers() == 1, "approximate splits cannot be distributed");
}

// Says whether any weight has changed.
bool ProposingSplitter::weigh_rows(const Gradients& gradients) {
  const PhaseTimer timer(Phase::kBin);
  const std::vector<GradientView>& views = gradients.views();
  const double scale =
      scale_within(gradients.range().peaks.hessian * static_cast<double>(views.size()), 0x1p30);
  bool changed = false;
  for (size_t row = 0; row < weights_.size(); ++row) {
    double hessian = 0;
    for (const GradientView& view : views) hessian += hessian_of(view, row);
    const bool in_bag = gradients.in_bag() == nullptr || gradients.in_bag()[row] != 0;
    const auto weight = static_cast<uint32_t>(in_bag ? hessian * scale : 0);
    changed |= std::exchange(weights_[row], weight) != weight;
  }
  return changed;
}

std::vector<Sums> ProposingSplitter::start(const Gradients& gradients, const Encoding& encoding,
                                           const uint8_t* allowed) {
  if ((weigh_rows(gradients) && !source_.proposed.empty()) || !inner_) {
    inner_.reset();
    std::vector<std::vector<double>> cuts(source_.proposed.size());
    place_.team.for_each(cuts.size(), [&](size_t i, size_t) {
      const PhaseTimer timer(Phase::kBin);
      cuts[i] = source_.proposers[i].cuts(weights_.data(), source_.max_bins);
    });
    if (data_) columns_ = std::move(*std::exchange(data_, nullptr)).columns();
    rebin_columns(source_.table, source_.proposed, std::move(cuts), columns_, place_.team);
    data_ = std::make_unique<BinnedData>(std::move(columns_), source_.bundling, place_.team);
    inner_ = std::make_unique<HistogramSplitter>(*data_, rules_, place_);
  }
  return inner_->start(gradients, encoding, allowed);
}

}  // namespace fastboost
