#include "base/thread_probe.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <mutex>
#include <string_view>

namespace fastboost {
namespace {

// OMP_STACKSIZE in bytes, or 0 if it is not set. Its unit is B, K, M or G, and K by default.
size_t get_openmp_stack_size() {
  const char* text = std::getenv("OMP_STACKSIZE");
  if (text == nullptr) return 0;
  char* suffix = nullptr;
  const size_t size = std::strtoull(text, &suffix, 10);
  while (*suffix == ' ') ++suffix;
  const size_t unit = std::string_view("BKMG").find(static_cast<char>(std::toupper(*suffix)));
  return size << (unit == std::string_view::npos ? 10 : 10 * unit);
}

void* wait_for_mutex(void* mutex) {
  const std::scoped_lock lock(*static_cast<std::mutex*>(mutex));
  return nullptr;
}

// Holds up to `count` threads at once. It recurses in order to allocate no memory, which could fail too.
size_t count_creatable_threads(size_t count, const pthread_attr_t& attributes, std::mutex& locked_mutex) {
  pthread_t thread{};
  if (count == 0 || pthread_create(&thread, &attributes, wait_for_mutex, &locked_mutex) != 0) {
    locked_mutex.unlock();
    return 0;
  }
  const size_t created = 1 + count_creatable_threads(count - 1, attributes, locked_mutex);
  pthread_join(thread, nullptr);
  return created;
}

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

size_t probe_thread_count(size_t requested) noexcept {
  if (requested == 0) return 0;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (const size_t stack_size = get_openmp_stack_size()) pthread_attr_setstacksize(&attributes, stack_size);
  // The margin covers joined threads that the kernel still counts, and threads that others create meanwhile.
  const size_t probed = requested + 2 + requested / 4;
  std::mutex mutex;
  mutex.lock();
  const size_t created = count_creatable_threads(probed, attributes, mutex);
  pthread_attr_destroy(&attributes);
  return created == probed ? requested : std::min(requested, created / 2);
}

bool has_address_space_limit() { return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA); }

}  // namespace fastboost
