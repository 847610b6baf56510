// Histograms by node. Planes are reused last in, first out, so the warmest memory serves first.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "kernels/kernels.hpp"

namespace fastboost {

class HistogramPool {
 public:
  explicit HistogramPool(size_t plane_size) : plane_size_(plane_size) {}

  // Releases every histogram.
  void start(size_t outputs) {
    free_.clear();
    for (const Buffer<Word>& plane : storage_) free_.push_back(plane.data());
    planes_.clear();
    outputs_ = outputs;
  }

  // Makes room for the nodes below `nodes`. Pointers from `of` last until the next call.
  void cover(size_t nodes) { planes_.resize(nodes * outputs_); }

  // One for each output.
  [[nodiscard]] const Planes* of(NodeId node) const { return &planes_[node * outputs_]; }
  [[nodiscard]] bool holds(NodeId node) const { return of(node)->plane[0] != nullptr; }
  [[nodiscard]] bool packed(NodeId node) const { return of(node)->plane[1] == nullptr; }
  [[nodiscard]] size_t bytes_in_use() const {
    return (storage_.size() - free_.size()) * plane_size_ * sizeof(Word);
  }

  void acquire(NodeId node, bool packed) {
    for (size_t k = 0; k < outputs_; ++k) {
      for (size_t p = 0; p < (packed ? 1U : 3U); ++p) {
        if (free_.empty()) grow();
        planes_[node * outputs_ + k].plane[p] = free_.back();
        free_.pop_back();
      }
    }
  }

  void transfer(NodeId from, NodeId to) {
    std::swap_ranges(&planes_[from * outputs_], &planes_[from * outputs_] + outputs_,
                     &planes_[to * outputs_]);
  }

  // Releases a node's planes from `first` on: all of them, or from 1 those that packing has freed.
  void release(NodeId node, size_t first = 0) {
    for (size_t k = 0; k < outputs_; ++k) {
      for (size_t p = first; p < 3; ++p) {
        Word*& plane = planes_[node * outputs_ + k].plane[p];
        if (plane != nullptr) free_.push_back(std::exchange(plane, nullptr));
      }
    }
  }

 private:
  // A few large planes together fill huge pages.
  void grow() {
    constexpr size_t kStepWords = size_t{1} << 20;
    const size_t count = plane_size_ < kStepWords / 32 ? 1 : ceil_div(kStepWords, plane_size_);
    for (Buffer<Word>& plane : Buffer<Word>::several(count, plane_size_))
      free_.push_back(storage_.emplace_back(std::move(plane)).data());
  }

  size_t plane_size_;
  size_t outputs_ = 1;
  std::vector<Buffer<Word>> storage_;
  std::vector<Word*> free_;
  std::vector<Planes> planes_;
};

}  // namespace fastboost
