#include "base/team.hpp"

#include <omp.h>

#include <algorithm>
#include <future>
#include <stdexcept>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/thread_probe.hpp"

namespace fastboost {
namespace {

using std::chrono::microseconds;

// Long enough to span the Python between two trees.
constexpr microseconds kSpinBeforeSleep{2000};
constexpr microseconds kPollInterval{50'000};

bool has_task(uint64_t tasks) { return static_cast<uint32_t>(tasks) < (tasks >> 32); }

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// Whether `ready` came true within `limit`.
template <class Ready>
bool spin(const Ready& ready, microseconds limit) {
  std::chrono::steady_clock::time_point deadline;
  for (bool first = true;; first = false) {
    for (int i = 0; i < 128; ++i) {
      if (ready()) return true;
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (first) deadline = now + limit;
    if (now > deadline) return false;
  }
}

}  // namespace

Team::Team(size_t threads, std::function<void()> interrupt)
    : slots_(std::max<size_t>(threads, 1)), interrupt_(std::move(interrupt)) {}

size_t Team::default_threads() { return static_cast<size_t>(omp_get_max_threads()); }

// The OpenMP region belongs to a thread of its own. It then outlives single jobs, so none ends at a barrier,
// and its pool ends with that thread, so a forked child inherits none. Under OMP_PROC_BIND, OpenMP's
// thread 0 has the caller's core, and must stay idle.
//
// Tasks are claimed, so a job completes however few of the workers could be created.
void Team::start() {
  stopping_ = false;
  // Under a limit, the caller must not allocate the memory that the probe found for the workers' stacks.
  const bool awaits_workers = has_address_space_limit();
  std::promise<void> started;
  const std::future<void> workers_started = started.get_future();
  auto run_workers = [this, awaits_workers, started = std::move(started)]() mutable {
    const size_t first = omp_get_proc_bind() == omp_proc_bind_false ? 1 : 0;
    const size_t thread_count = 1 + probe_thread_count(size() - first - 1);
#pragma omp parallel num_threads(static_cast<int>(thread_count))
    {
      if (awaits_workers) {
        // Allocates the thread's exception state. The first throw would, and aborts if memory has run out.
        std::ignore = std::current_exception();
#pragma omp barrier
        if (omp_get_thread_num() == 0) started.set_value();
      }
      const size_t thread = first + static_cast<size_t>(omp_get_thread_num());
      if (thread > 0) {
        serve(thread);
      } else {
        std::unique_lock lock(mutex_);
        stopped_.wait(lock, [this] { return stopping_.load(); });
      }
    }
  };
  try {
    host_ = std::thread(std::move(run_workers));
  } catch (const std::system_error&) {
    return;
  }
  if (awaits_workers) workers_started.wait();
}

void Team::stop() {
  if (!host_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  stopped_.notify_all();
  host_.join();
}

void Team::serve(size_t thread) {
  const auto ready = [&] { return has_task(slots_[thread].tasks.load()) || stopping_.load(); };
  while (!stopping_.load()) {
    if (!spin(ready, kSpinBeforeSleep)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      // Any new job ends the sleep, even one whose tasks are gone: more are likely to follow.
      if (!ready()) wake_.wait(lock);
      --sleepers_;
    }
    drain(thread);
  }
}

void Team::drain(size_t thread) {
  size_t done = 0;
  for (size_t step = 0; step < size(); ++step) {
    Slot& slot = slots_[thread + step < size() ? thread + step : thread + step - size()];
    uint64_t tasks = slot.tasks.load(std::memory_order_relaxed);
    while (has_task(tasks)) {
      if (!slot.tasks.compare_exchange_weak(tasks, tasks + 1, std::memory_order_acquire)) continue;
      execute(slot, static_cast<uint32_t>(tasks), thread);
      ++done;
      tasks = slot.tasks.load(std::memory_order_relaxed);
    }
  }
  if (done > 0) slots_[thread].finished.fetch_add(done, std::memory_order_release);
}

template <class Work>
void Team::guarded(const Work& work) {
  if (failed_.load(std::memory_order_relaxed)) return;
  try {
    work();
  } catch (...) {
    if (!failed_.exchange(true)) error_ = std::current_exception();
  }
}

void Team::execute(const Slot& slot, size_t task, size_t thread) {
  guarded([&] {
    slot.call(slot.context, task, thread);
    if (thread == 0) poll_sometimes();
  });
}

void Team::run(size_t tasks, const void* context, Call call) {
  if (!host_.joinable()) start();
  issued_ += tasks;
  const size_t shares = std::min(tasks, size());
  for (size_t thread = shares; thread-- > 0;) {
    const Range share = piece(tasks, shares, thread);
    slots_[thread].call = call;
    slots_[thread].context = context;
    slots_[thread].tasks.store(share.end << 32 | share.begin);
  }
  if (sleepers_.load() > 0) {
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
  }
  drain(0);
  await_tasks();
  if (failed_.load()) {
    failed_ = false;
    std::rethrow_exception(std::exchange(error_, nullptr));
  }
}

void Team::await_tasks() {
  const auto finished = [this] {
    size_t count = 0;
    for (const Slot& slot : slots_) count += slot.finished.load(std::memory_order_acquire);
    return count == issued_;
  };
  if (spin(finished, kSpinBeforeSleep)) return;
  // A worker is in a long task or has lost its core. Sleeping offers it this one.
  while (!finished()) {
    std::this_thread::sleep_for(microseconds{20});
    guarded([this] { poll(0); });
  }
}

void Team::poll_sometimes() {
  if (interrupt_ && ++unpolled_ % 4 == 0) poll(0);
}

void Team::poll(size_t thread) {
  if (failed_.load(std::memory_order_relaxed)) throw std::runtime_error("another task has failed");
  if (thread != 0 || !interrupt_) return;
  const auto now = Clock::now();
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  interrupt_();
}

}  // namespace fastboost
