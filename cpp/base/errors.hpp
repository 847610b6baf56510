// Checks at the engine's boundary. Python sees a failed one as ValueError.
#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

namespace fastboost {

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Python sees an OSError.
struct FileError : std::runtime_error {
  FileError(int error_number, std::string file, const std::string& message = "")
      : std::runtime_error(message.empty() ? std::generic_category().message(error_number) : message),
        number(error_number),
        path(std::move(file)) {}

  int number;
  std::string path;
};

}  // namespace fastboost
