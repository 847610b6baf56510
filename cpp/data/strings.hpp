// Codes a column of strings that comes through Arrow's C stream interface, as Polars and pyarrow both offer.
// Most category labels are short, and for those two words and a length are the whole key, so a look-up need
// not go back to the text.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/types.hpp"

namespace fastboost {

// `stream` is an ArrowArrayStream of `rows` strings, which stays its owner's to release. Writes each one's
// code, or -1 for a null, and returns the string of each code.
std::vector<std::string> code_strings(void* stream, size_t rows, int32_t* codes);

}  // namespace fastboost
