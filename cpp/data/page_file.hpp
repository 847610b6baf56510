// A page on disk. A column that is also in a panel is stored only there.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "data/page.hpp"

namespace fastboost {

class PageFile {
 public:
  // Writes a new file. Both of these throw FileError.
  PageFile(const Layout& layout, Page page, std::string path);
  // Maps the file, and reads it in. Its checksum is tested if it has been touched, and otherwise now and
  // then.
  [[nodiscard]] std::shared_ptr<const Page> open() const;

  // Whether the last `open` waited for the disk.
  [[nodiscard]] bool was_slow() const { return was_slow_; }

  // The next `open` tests the checksum.
  void distrust() const { opens_ = 0; }

 private:
  struct Section {
    size_t offset = 0;
    size_t size = 0;  // in items
  };

  std::string path_;
  Page shape_;  // without its arrays
  std::vector<Section> sections_;
  std::vector<std::pair<uint32_t, uint32_t>>
      places_;  // of each column that is in a panel: which, and its byte
  size_t bytes_ = 0;
  uint64_t checksum_ = 0;
  mutable std::atomic<size_t> opens_{0};
  mutable std::atomic<bool> was_slow_{true};
  mutable std::atomic<int64_t> changed_at_{0};
};

}  // namespace fastboost
