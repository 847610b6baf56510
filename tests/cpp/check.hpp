// The whole test framework: a failed check ends the program.
#pragma once

#include <cstdio>
#include <cstdlib>

inline void check_at(bool holds, const char* condition, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d: %s\n", line, condition);
  std::abort();
}

#define CHECK(condition) check_at(condition, #condition, __LINE__)
