#include "data/bundles.hpp"

#include <cmath>
#include <utility>

#include "base/profile.hpp"
#include "kernels/kernels.hpp"

namespace fastboost {
namespace {

// Costs are per row, in histogram updates from a panel.
constexpr double kListEntryCost = 2;
constexpr double kBinsPerListCost = 48;  // many bins scatter the updates beyond the cache
constexpr double kListRowCost = 16;
constexpr size_t kListedCodes = 2048;     // per listed bundle, which is a unit of parallel work
constexpr size_t kRowsPerJointCode = 48;  // summing out a joint bundle costs about this much fill
constexpr size_t kOpenParts = 64;

// A feature's uncommon rows, read only as far as they are asked for: most conflicts show in the first few.
class UncommonRows {
 public:
  UncommonRows(const BinnedColumns& binned, uint32_t feature)
      : column_(binned.columns[feature]), common_(binned.features[feature].common_bin), end_(binned.rows) {}

  // Says whether there is a row at `index`.
  bool reach(size_t index) {
    while (index >= rows_.size() && read_ < end_) {
      const Range more{read_, std::min(end_, 4 * read_ + 512)};
      column_.for_uncommon(common_, more, [&](Row row, size_t) { rows_.push_back(row); });
      read_ = more.end;
    }
    return index < rows_.size();
  }

  Row operator[](size_t index) const { return rows_[index]; }

 private:
  const BinColumn& column_;
  size_t common_;
  size_t end_;
  size_t read_ = 0;
  std::vector<Row> rows_;
};

class Planner {
 public:
  Planner(const BinnedColumns& binned, const BundleOptions& options)
      : binned_(binned),
        options_(options),
        joint_codes_(options.enabled ? std::clamp<size_t>(binned.rows / kRowsPerJointCode, 16, kByteCells)
                                     : 0) {}

  std::vector<Bundle> plan() && {
    std::vector<uint32_t> single;
    for (uint32_t f = 0; f < binned_.features.size(); ++f) {
      if (feature(f).bins() > 1 && feature(f).uncommon >= options_.min_rows) single.push_back(f);
    }
    if (options_.enabled) merge_exclusive(single);
    double saving = 0;
    for (const uint32_t f : single) saving += panel_cost(feature(f).bins()) - cost_alone(f);
    std::vector<uint32_t> listed;
    for (const uint32_t f : single) {
      if (saving > kListRowCost && cost_alone(f) < panel_cost(feature(f).bins())) {
        listed.push_back(f);
      } else {
        parts_.push_back({{f}, feature(f).bins(), true, false});
      }
    }
    join_parts();
    add_listed(listed);
    return std::move(bundles_);
  }

 private:
  struct OpenPart {
    Part part;
    size_t conflicts = 0;
    double cost_apart = 0;
    std::vector<uint64_t> occupied;  // a bit for each row, so that it stays in the cache
  };

  [[nodiscard]] const Feature& feature(uint32_t f) const { return binned_.features[f]; }

  [[nodiscard]] double panel_cost(size_t codes) const {
    if (codes * 2 > joint_codes_) return 1;
    return std::log2(static_cast<double>(codes)) / std::log2(static_cast<double>(joint_codes_));
  }

  [[nodiscard]] double cost_alone(uint32_t f) const {
    const double share = static_cast<double>(feature(f).uncommon) / static_cast<double>(binned_.rows);
    return std::min(panel_cost(feature(f).bins()),
                    (kListEntryCost + static_cast<double>(feature(f).bins()) / kBinsPerListCost) * share);
  }

  // Greedy colouring of the conflict graph, in column order, which keeps one-hot fields together. Each sweep
  // has kOpenParts colours.
  void merge_exclusive(std::vector<uint32_t>& single) {
    const auto rare = std::stable_partition(single.begin(), single.end(),
                                            [&](uint32_t f) { return feature(f).uncommon >= binned_.rows; });
    std::vector<uint32_t> waiting(rare, single.end());
    single.erase(rare, single.end());
    for (bool useful = true; useful && waiting.size() > 1;) {
      std::vector<OpenPart> open;
      for (const uint32_t f : std::exchange(waiting, {})) {
        if (!place(f, open)) waiting.push_back(f);
      }
      size_t kept = 0;
      for (OpenPart& candidate : open) {
        if (candidate.part.features.size() > 1 && panel_cost(candidate.part.codes) < candidate.cost_apart) {
          parts_.push_back(std::move(candidate.part));
          ++kept;
        } else {
          single.insert(single.end(), candidate.part.features.begin(), candidate.part.features.end());
        }
      }
      useful = 2 * kept > open.size();
    }
    single.insert(single.end(), waiting.begin(), waiting.end());
    std::sort(single.begin(), single.end());
  }

  // Into the last of the open parts that can take it, or else a new one.
  bool place(uint32_t f, std::vector<OpenPart>& open) const {
    const auto allowed = static_cast<size_t>(options_.max_conflict_rate * static_cast<double>(binned_.rows));
    const size_t codes = feature(f).bins() - 1;
    UncommonRows rows(binned_, f);
    const auto takes = [&](OpenPart& own) {
      if (own.part.codes + codes > kMaxBins) return false;
      size_t conflicts = own.conflicts;
      for (size_t i = 0; rows.reach(i); ++i) {
        conflicts += own.occupied[rows[i] / 64] >> rows[i] % 64 & 1;
        if (conflicts > allowed) return false;
      }
      own.conflicts = conflicts;
      return true;
    };
    const auto found = std::find_if(open.rbegin(), open.rend(), takes);
    if (found == open.rend() && open.size() == kOpenParts) return false;
    OpenPart& chosen = found != open.rend() ? *found : open.emplace_back();
    chosen.occupied.resize(ceil_div(binned_.rows, 64));
    chosen.part.features.push_back(f);
    chosen.part.codes += codes;
    chosen.part.conflicts = chosen.conflicts > 0 || options_.from_sample;
    chosen.cost_apart += cost_alone(f);
    for (size_t i = 0; rows.reach(i); ++i) chosen.occupied[rows[i] / 64] |= uint64_t{1} << rows[i] % 64;
    return true;
  }

  // First fit, largest first.
  void join_parts() {
    std::vector<Part> small;
    for (Part& part : parts_) {
      if (part.codes * 2 <= joint_codes_ && !part.conflicts) {
        small.push_back(std::move(part));
      } else {
        const size_t codes = part.codes;
        bundles_.push_back({{std::move(part)}, codes, false});
      }
    }
    std::stable_sort(small.begin(), small.end(),
                     [](const Part& a, const Part& b) { return a.codes > b.codes; });
    const size_t first_joint = bundles_.size();
    size_t at = first_joint;
    size_t previous = 0;
    for (Part& part : small) {
      if (std::exchange(previous, part.codes) != part.codes) at = first_joint;
      while (at < bundles_.size() && bundles_[at].codes * part.codes > joint_codes_) ++at;
      if (at == bundles_.size()) bundles_.emplace_back();
      bundles_[at].codes *= part.codes;
      bundles_[at].parts.push_back(std::move(part));
    }
    std::stable_partition(bundles_.begin(), bundles_.end(),
                          [](const Bundle& b) { return b.codes <= kByteCells; });
  }

  // In order of size, so that the loops over their bins have predictable lengths.
  void add_listed(std::vector<uint32_t>& listed) {
    std::stable_sort(listed.begin(), listed.end(),
                     [&](uint32_t a, uint32_t b) { return feature(a).bins() < feature(b).bins(); });
    for (const uint32_t f : listed) {
      if (bundles_.empty() || !bundles_.back().listed || bundles_.back().codes >= kListedCodes) {
        bundles_.push_back({{Part{}}, 1, true});
      }
      Part& part = bundles_.back().parts[0];
      part.features.push_back(f);
      bundles_.back().codes = part.codes += feature(f).bins() - 1;
    }
  }

  const BinnedColumns& binned_;
  BundleOptions options_;
  size_t joint_codes_;
  std::vector<Part> parts_;
  std::vector<Bundle> bundles_;
};

}  // namespace

std::vector<Bundle> plan_bundles(const BinnedColumns& binned, const BundleOptions& options) {
  const PhaseTimer timer(Phase::kBin);
  return Planner(binned, options).plan();
}

}  // namespace fastboost
