// Chooses a table of kernels for this CPU.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels/kernels.hpp"

namespace fastboost {

extern const Kernels kernels_baseline;
extern const Kernels kernels_avx2;
extern const Kernels kernels_avx512;
extern const Kernels kernels_neon;

namespace {

std::array<const Kernels*, 4> detect() {
  std::array<const Kernels*, 4> tables{};
  size_t count = 0;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      tables[count++] = &kernels_avx512;
    }
    tables[count++] = &kernels_avx2;
  }
#elif defined(__aarch64__)
  tables[count++] = &kernels_neon;
#endif
  tables[count] = &kernels_baseline;
  return tables;
}

const Kernels& choose() {
  const char* wanted = std::getenv("FASTBOOST_ISA");
  if (wanted == nullptr || *wanted == '\0') return **supported_kernels();
  std::string names;
  for (const Kernels* const* table = supported_kernels(); *table != nullptr; ++table) {
    if (std::string(wanted) == (*table)->name) return **table;
    names += std::string(names.empty() ? "" : ", ") + (*table)->name;
  }
  throw std::invalid_argument("FASTBOOST_ISA is '" + std::string(wanted) + "', but this CPU runs: " + names);
}

}  // namespace

const Kernels* const* supported_kernels() {
  static const auto tables = detect();
  return tables.data();
}

// An L1 cache larger than 32 KB holds most of a panel's cells as it is.
bool prefers_tiles([[maybe_unused]] double cells) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  constexpr int kSmallCache = 32 << 10;
  static const bool small = sysconf(_SC_LEVEL1_DCACHE_SIZE) == kSmallCache;
  return small && cells * sizeof(Word) > 1.1 * kSmallCache;
#else
  return false;
#endif
}

const Kernels& kernels() {
  static const Kernels& chosen = choose();
  return chosen;
}

}  // namespace fastboost
