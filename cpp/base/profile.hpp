// Time per phase of a fit, summed over threads, for the benchmarks. Off unless one turns it on.
#pragma once

#include <array>
#include <atomic>
#include <chrono>

#include "base/types.hpp"

namespace fastboost {

enum class Phase : uint8_t { kBin, kSample, kQuantize, kFill, kScan, kPartition, kLeaves, kScores };
constexpr std::array kPhaseNames{"bin",  "sample",    "quantize", "fill",
                                 "scan", "partition", "leaves",   "scores"};

struct Profile {
  std::atomic<bool> enabled{false};
  std::array<std::atomic<int64_t>, kPhaseNames.size()> nanoseconds{};
  std::atomic<size_t> updates{0};  // additions to a histogram cell

  void count_updates(size_t count) {
    if (enabled.load(std::memory_order_relaxed)) updates += count;
  }
};
inline Profile profile;

class PhaseTimer {
 public:
  explicit PhaseTimer(Phase phase) : phase_(phase) {
    if (profile.enabled.load(std::memory_order_relaxed)) start_ = Clock::now();
  }
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() {
    if (start_ == Clock::time_point{}) return;
    const std::chrono::nanoseconds elapsed = Clock::now() - start_;
    profile.nanoseconds[static_cast<size_t>(phase_)] += elapsed.count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Phase phase_;
  Clock::time_point start_;
};

}  // namespace fastboost
