// The thread team: the engine's one parallel primitive.
//
// The calling thread takes part in every job, and tasks are claimed rather than assigned, so a job never
// waits for a worker that has not begun. Each thread claims its own share first, which keeps the same data
// in the same cache from job to job. Results must not depend on which thread ran a task.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/types.hpp"

namespace fastboost {

class Team {
 public:
  // `interrupt` is called now and then on the calling thread, and throws to stop the work.
  explicit Team(size_t threads, std::function<void()> interrupt = {});
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { stop(); }

  // What OpenMP would use: it follows affinity, OMP_NUM_THREADS and threadpoolctl.
  static size_t default_threads();

  [[nodiscard]] size_t size() const { return slots_.size(); }

  // Runs body(task, thread) for each task, and rethrows the first exception. Not reentrant.
  template <class Body>
  void for_each(size_t tasks, const Body& body, bool parallel = true) {
    if (parallel && tasks > 1 && size() > 1) {
      run(tasks, &body, [](const void* context, size_t task, size_t thread) {
        (*static_cast<const Body*>(context))(task, thread);
      });
      return;
    }
    for (size_t task = 0; task < tasks; ++task) {
      body(task, 0);
      poll_sometimes();
    }
  }

  // For long tasks to call: throws once the job has been interrupted or another task has failed.
  void poll(size_t thread);

  // Ends the workers. The next parallel job starts new ones.
  void stop();

 private:
  using Call = void (*)(const void*, size_t, size_t);
  using Clock = std::chrono::steady_clock;

  // One thread's share of the current job. Whoever claims a task may then read `call` and `context`.
  struct alignas(128) Slot {
    std::atomic<uint64_t> tasks{0};  // end << 32 | next
    Call call = nullptr;
    const void* context = nullptr;
    alignas(64) std::atomic<size_t> finished{0};  // by this thread, since the team began
  };

  void run(size_t tasks, const void* context, Call call);
  void start();
  void serve(size_t thread);
  void drain(size_t thread);
  void await_tasks();
  // Keeps the first exception for the caller, and does nothing once there is one.
  template <class Work>
  void guarded(const Work& work);
  void execute(const Slot& slot, size_t task, size_t thread);
  void poll_sometimes();

  std::vector<Slot> slots_;
  std::function<void()> interrupt_;
  Clock::time_point last_poll_ = Clock::now();
  size_t unpolled_ = 0;
  size_t issued_ = 0;
  std::thread host_;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable stopped_;
  alignas(128) std::atomic<size_t> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<bool> failed_{false};
};

}  // namespace fastboost
