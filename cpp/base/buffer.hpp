// Zeroed, cache-line-aligned arrays for the kernels.
//
// Invariant: kSlack bytes past the end may be read and written, so a kernel can finish on a whole vector
// and look ahead for prefetching.
#pragma once

#include <memory>
#include <vector>

#include "base/types.hpp"

namespace fastboost {

constexpr size_t kSlack = 512;

using Memory = std::shared_ptr<void>;

// Throws std::bad_alloc.
Memory allocate_zeroed(size_t bytes);

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : memory_(allocate_zeroed(size * sizeof(T) + kSlack)), size_(size) {}
  // Within memory that others share, from its byte `offset` on.
  Buffer(const Memory& memory, size_t offset, size_t size)
      : memory_(memory, static_cast<char*>(memory.get()) + offset), size_(size) {}

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&&) noexcept = default;
  ~Buffer() = default;

  // `count` buffers in one allocation, which can lie on huge pages where each alone is too small to.
  static std::vector<Buffer> several(size_t count, size_t size) {
    const size_t stride = round_up(size * sizeof(T) + kSlack, 64);
    const Memory all = allocate_zeroed(count * stride);
    std::vector<Buffer> buffers(count);
    for (size_t i = 0; i < count; ++i) buffers[i] = Buffer(all, i * stride, size);
    return buffers;
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T& operator[](size_t index) const { return data()[index]; }

  // At least `size` items. Growing discards the contents.
  T* reserve(size_t size) {
    if (size > size_ || !memory_) *this = Buffer(size);
    return data();
  }

 private:
  Memory memory_;
  size_t size_ = 0;
};

}  // namespace fastboost
