#include <algorithm>
#include <stdexcept>
#include <string>

#include "base/team.hpp"
#include "check.hpp"

namespace fastboost {
namespace {

void each_task_runs_once(size_t threads) {
  Team team(threads);
  for (size_t job = 0; job < 3000; ++job) {
    std::vector<int> runs(job % 11);
    team.for_each(runs.size(), [&](size_t task, size_t thread) {
      CHECK(thread < threads);
      ++runs[task];
    });
    CHECK(std::all_of(runs.begin(), runs.end(), [](int count) { return count == 1; }));
    if (job % 1000 == 500) team.stop();
  }
}

// Each task waits for the other, so this ends only if two threads take part.
void sleeping_workers_wake() {
  Team team(2);
  for (int job = 0; job < 3; ++job) {
    std::atomic<int> arrived{0};
    team.for_each(2, [&](size_t, size_t) {
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
    CHECK(arrived == 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

template <class Body>
std::string error_of(Team& team, const Body& body) {
  try {
    team.for_each(8, body);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

void errors_reach_the_caller() {
  Team team(3);
  const auto fail = [](size_t task, size_t) {
    if (task == 6) throw std::runtime_error("task 6");
  };
  CHECK(error_of(team, fail) == "task 6");
  CHECK(error_of(team, [](size_t, size_t) {}).empty());
}

void an_interrupt_ends_endless_tasks() {
  Team team(2, [] { throw std::runtime_error("interrupted"); });
  const auto endless = [&](size_t, size_t thread) {
    for (;;) team.poll(thread);
  };
  CHECK(error_of(team, endless) == "interrupted");
}

}  // namespace
}  // namespace fastboost

int main() {
  for (const size_t threads : {1, 2, 5}) fastboost::each_task_runs_once(threads);
  fastboost::sleeping_workers_wake();
  fastboost::errors_reach_the_caller();
  fastboost::an_interrupt_ends_endless_tasks();
}
