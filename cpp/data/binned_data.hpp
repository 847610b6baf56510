// One worker's binned rows, as pages in memory or on disk. A table that is given whole is one page.
#pragma once

#include <deque>
#include <future>
#include <mutex>
#include <string>
#include <vector>

#include "data/page_file.hpp"

namespace fastboost {

class BinnedData : public Layout {
 public:
  BinnedData(BinnedColumns columns, const BundleOptions& options, Team& team);
  // Without pages, as yet.
  explicit BinnedData(Layout layout) : Layout(std::move(layout)) {}
  BinnedData(const BinnedData&) = delete;
  BinnedData& operator=(const BinnedData&) = delete;
  ~BinnedData() = default;

  // Bins the next rows. They stay in memory if `path` is empty, and are otherwise written while the next are
  // binned.
  void add_page(const Table& table, const std::string& path, Team& team);
  // Waits for the last page to be written. Call it before any is read.
  void finish_writing();

  [[nodiscard]] size_t rows() const { return starts_.back(); }
  [[nodiscard]] size_t pages() const { return starts_.size() - 1; }
  [[nodiscard]] Range rows_of(size_t page) const { return {starts_[page], starts_[page + 1]}; }
  [[nodiscard]] size_t listed_entries() const { return listed_entries_; }
  [[nodiscard]] bool on_disk() const { return !files_.empty(); }
  // Null unless all rows are one page in memory.
  [[nodiscard]] const Page* whole() const { return held_.size() == 1 ? held_[0].get() : nullptr; }

  // Runs use(index, page, thread) for each page. Those that the system does not cache are read ahead of the
  // threads.
  template <class Use>
  void for_pages(Team& team, const Use& use) const {
    Queue queue(*this, team.size());
    team.for_each(pages(), [&](size_t task, size_t thread) {
      if (!on_disk()) return use(task, *held_[task], thread);
      const auto [index, page] = queue.next();
      use(index, *page, thread);
    });
  }

  // Has each page on disk checked in full when it is next read.
  void distrust() const;

  // Takes apart what the first constructor made.
  BinnedColumns columns() &&;

 private:
  class Queue {
   public:
    Queue(const BinnedData& data, size_t ahead) : data_(data), ahead_(ahead) {}
    std::pair<size_t, std::shared_ptr<const Page>> next();

   private:
    const BinnedData& data_;
    size_t ahead_;
    size_t taken_ = 0;
    std::mutex mutex_;
    std::deque<std::future<std::shared_ptr<const Page>>> reading_;
  };

  void keep(Page page, const std::string& path);

  std::vector<size_t> starts_{0};
  std::vector<std::unique_ptr<Page>> held_;
  std::vector<std::unique_ptr<PageFile>> files_;
  size_t listed_entries_ = 0;
  std::future<std::unique_ptr<PageFile>> writing_;
};

}  // namespace fastboost
