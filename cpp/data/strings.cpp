#include "data/strings.hpp"

#include <cstring>
#include <string_view>

#include "data/arrow.hpp"

namespace fastboost {
namespace {

constexpr size_t kShort = 16;

// A long string's words are its hash and zero.
struct Key {
  uint64_t head = 0;
  uint64_t tail = 0;
  uint32_t size = 0;
  int32_t code = -1;
};

// `room` bytes can be read.
Key key_of(std::string_view string, size_t room) {
  const size_t size = string.size();
  if (size > kShort) return {std::hash<std::string_view>()(string), 0, static_cast<uint32_t>(size), -1};
  static constexpr unsigned char kMasks[2 * kShort] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                       255, 255, 255, 255, 255, 255, 255, 255};
  uint64_t words[2] = {};
  uint64_t masks[2];
  if (room >= kShort) {
    std::memcpy(words, string.data(), kShort);
  } else {
    string.copy(reinterpret_cast<char*>(words), size);
  }
  std::memcpy(masks, kMasks + kShort - size, kShort);
  return {words[0] & masks[0], words[1] & masks[1], static_cast<uint32_t>(size), -1};
}

size_t home(const Key& key, size_t slots) {
  const uint64_t hash =
      (key.head ^ key.head >> 32) * 0x9E3779B97F4A7C15 + (key.tail ^ key.tail >> 32) * 0xBF58476D1CE4E5B9;
  return (hash >> 32) & (slots - 1);
}

std::vector<Key> enlarged(const std::vector<Key>& slots) {
  std::vector<Key> larger(2 * slots.size());
  for (const Key& key : slots) {
    if (key.code < 0) continue;
    size_t at = home(key, larger.size());
    while (larger[at].code >= 0) at = (at + 1) & (larger.size() - 1);
    larger[at] = key;
  }
  return larger;
}

}  // namespace

__attribute__((flatten)) std::vector<std::string> code_strings(void* stream, size_t rows, int32_t* codes) {
  std::vector<std::string> strings;
  std::vector<Key> slots(1024);
  arrow::code_stream(static_cast<arrow::Stream*>(stream), rows, codes, [&](arrow::Text text) {
    Key key = key_of(text.string, text.room);
    const auto is_other = [&](const Key& held) {
      const bool differs = ((held.head ^ key.head) | (held.tail ^ key.tail) | (held.size ^ key.size)) != 0;
      return differs || (key.size > kShort && strings[held.code] != text.string);
    };
    size_t at = home(key, slots.size());
    while (slots[at].code >= 0 && is_other(slots[at])) at = (at + 1) & (slots.size() - 1);
    if (slots[at].code >= 0) return slots[at].code;
    key.code = static_cast<int32_t>(strings.size());
    slots[at] = key;
    strings.emplace_back(text.string);
    // A sparse table spares most look-ups a second probe, while it still fits in the cache.
    if (strings.size() * (slots.size() < 32768 ? 16 : 2) > slots.size()) slots = enlarged(slots);
    return key.code;
  });
  return strings;
}

}  // namespace fastboost
