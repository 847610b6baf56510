// An OpenMP runtime exits the process if it cannot create a thread, so a team first tests how many it can
// have.
#pragma once

#include <cstddef>

namespace fastboost {

// Creates and joins `requested` threads and a margin, with OpenMP's stack size. If that fails, it returns
// half of the number that were created, which leaves resources for the work itself.
size_t probe_thread_count(size_t requested) noexcept;

// Whether allocations and thread stacks compete for a limited address space (`ulimit -v` or `ulimit -d`).
bool has_address_space_limit();

}  // namespace fastboost
