// Reads strings through Arrow's C data and C stream interfaces, whose layouts are a stable ABI.
#pragma once

#include <cstring>
#include <string_view>

#include "base/errors.hpp"
#include "base/types.hpp"

namespace fastboost::arrow {

struct Schema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t child_count;
  Schema** children;
  Schema* dictionary;
  void (*release)(Schema*);
  void* owner;
};

struct Array {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t buffer_count;
  int64_t child_count;
  const void** buffers;
  Array** children;
  Array* dictionary;
  void (*release)(Array*);
  void* owner;

  // Buffers need not be aligned.
  template <class T>
  [[nodiscard]] T item(int64_t buffer, int64_t index) const {
    T value;
    std::memcpy(&value, bytes(buffer) + index * sizeof(T), sizeof(T));
    return value;
  }
  [[nodiscard]] const char* bytes(int64_t buffer) const { return static_cast<const char*>(buffers[buffer]); }
  [[nodiscard]] bool is_null(int64_t at) const {
    return null_count != 0 && buffers[0] != nullptr && (item<uint8_t>(0, at / 8) >> at % 8 & 1) == 0;
  }
};

struct Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Array*);
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* owner;
};

template <class T>
struct Owned {
  T value{};
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (value.release != nullptr) value.release(&value);
  }
};

// A string, and how many bytes can be read from its start.
struct Text {
  std::string_view string;
  size_t room;
};

inline Text text_within(const char* data, int64_t begin, int64_t end, int64_t size) {
  require(begin >= 0 && begin <= end && end <= size, "a string lies outside its buffer");
  return {{data + begin, static_cast<size_t>(end - begin)}, static_cast<size_t>(size - begin)};
}

template <class Offset>
Text text_by_offsets(const Array& array, int64_t at) {
  return text_within(array.bytes(2), array.item<Offset>(1, at), array.item<Offset>(1, at + 1),
                     array.item<Offset>(1, array.offset + array.length));
}

// A view is 16 bytes: a size, and then either up to 12 bytes of text, or a prefix, a buffer and an offset.
// The last buffer holds the sizes of those with text.
inline Text text_by_view(const Array& array, int64_t at) {
  const int64_t size = array.item<int32_t>(1, 4 * at);
  if (size <= 12)
    return text_within(array.bytes(1), 16 * at + 4, 16 * at + 4 + size, 16 * (array.offset + array.length));
  const int64_t buffer = array.item<int32_t>(1, 4 * at + 2);
  const int64_t begin = array.item<int32_t>(1, 4 * at + 3);
  require(buffer >= 0 && buffer + 3 < array.buffer_count, "a string lies outside its buffer");
  return text_within(array.bytes(2 + buffer), begin, begin + size,
                     array.item<int64_t>(array.buffer_count - 1, buffer));
}

// Writes code(text) for each of the stream's `rows`, or -1 for a null.
template <class Code>
void code_stream(Stream* stream, size_t rows, int32_t* codes, Code code) {
  constexpr const char* kUnreadable = "its Arrow stream cannot be read as strings";
  Owned<Schema> schema;
  require(stream->get_schema(stream, &schema.value) == 0, kUnreadable);
  const std::string_view format = schema.value.format;
  require(format == "u" || format == "U" || format == "vu", kUnreadable);
  for (;;) {
    Owned<Array> owned;
    require(stream->get_next(stream, &owned.value) == 0, kUnreadable);
    const Array array = owned.value;
    if (array.release == nullptr) break;
    require(static_cast<size_t>(array.length) <= rows, kUnreadable);
    rows -= array.length;
    const auto read = [&](auto text_at) {
      for (int64_t at = array.offset; at < array.offset + array.length; ++at)
        *codes++ = array.is_null(at) ? -1 : code(text_at(at));
    };
    format == "u"   ? read([&](int64_t at) { return text_by_offsets<int32_t>(array, at); })
    : format == "U" ? read([&](int64_t at) { return text_by_offsets<int64_t>(array, at); })
                    : read([&](int64_t at) { return text_by_view(array, at); });
  }
  require(rows == 0, kUnreadable);
}

}  // namespace fastboost::arrow
