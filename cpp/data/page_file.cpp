#include "data/page_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "base/checksum.hpp"
#include "base/errors.hpp"

namespace fastboost {
namespace {

constexpr size_t kOpensPerCheck = 64;
constexpr std::chrono::microseconds kWorthAThread{500};

class File {
 public:
  File(const std::string& path, int flags)
      : path_(path), descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0600)) {
    check(descriptor_ >= 0);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  void check(bool succeeded) const {
    if (!succeeded) throw FileError(errno, path_);
  }

  void write(const void* data, size_t bytes) const {
    for (size_t done = 0; done < bytes;) {
      const ssize_t written = ::write(descriptor_, static_cast<const char*>(data) + done, bytes - done);
      check(written >= 0 || errno == EINTR);
      done += std::max<ssize_t>(written, 0);
    }
  }

  // A network file system may report a full disk only here.
  void close() { check(::close(std::exchange(descriptor_, -1)) == 0); }

  // Its size, and when it was last changed, in nanoseconds.
  [[nodiscard]] std::pair<size_t, int64_t> status() const {
    struct stat found{};
    check(fstat(descriptor_, &found) == 0);
#ifdef __APPLE__
    const timespec changed = found.st_ctimespec;
#else
    const timespec changed = found.st_ctim;
#endif
    return {found.st_size, changed.tv_sec * 1'000'000'000 + changed.tv_nsec};
  }

  [[nodiscard]] Memory map(size_t bytes) const {
    void* start = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor_, 0);
    check(start != MAP_FAILED);
    Memory memory(start, [bytes](void* mapped) { munmap(mapped, bytes); });
#ifdef MADV_POPULATE_READ
    // An unreadable block is an error here, where a plain read would raise a signal.
    check(madvise(start, bytes, MADV_POPULATE_READ) == 0 || errno == EINVAL);
#else
    madvise(start, bytes, MADV_WILLNEED);
#endif
    return memory;
  }

 private:
  const std::string& path_;
  int descriptor_;
};

// Calls visit(buffer) in the order of the file.
template <class Visit>
void for_buffers(Page& page, Visit visit) {
  for (Buffer<uint8_t>& panel : page.panels) visit(panel);
  visit(page.lists.starts);
  visit(page.lists.cells);
  for (BinColumn& column : page.columns) {
    if (column.stride > 0) continue;
    visit(column.bins);
    visit(column.rows);
  }
}

uint64_t checksum_of(Page& page) {
  uint64_t sum = 0;
  for_buffers(page, [&](const auto& buffer) { sum = checksum(buffer.data(), buffer.bytes(), sum); });
  return sum;
}

}  // namespace

PageFile::PageFile(const Layout& layout, Page page, std::string path)
    : path_(std::move(path)), places_(page.columns.size()) {
  for (uint32_t p = 0; p < layout.panels.size(); ++p) {
    const Panel& panel = layout.panels[p];
    for (size_t b = panel.bundles.begin; b < panel.bundles.end; ++b) {
      uint32_t radix = 1;
      for (const Part& part : layout.bundles[b].parts) {
        if (BinColumn& column = page.columns[part.features[0]]; part.plain && !column.listed) {
          const bool joint = layout.bundles[b].parts.size() > 1;
          column = {{}, panel.two_bytes, false, {}, static_cast<uint32_t>(panel.stride), joint ? radix : 0};
          places_[part.features[0]] = {p, (b - panel.bundles.begin) * (panel.two_bytes ? 2 : 1)};
        }
        radix *= part.codes;
      }
    }
  }
  checksum_ = checksum_of(page);
  for_buffers(page, [&](const auto& buffer) {
    sections_.push_back({bytes_, buffer.size()});
    bytes_ = round_up(bytes_ + buffer.bytes(), 64);
  });
  bytes_ += kSlack;
  // One write lets the system cache the file in large blocks, which are many times quicker to map.
  const Buffer<char> image(bytes_);
  const Section* section = sections_.data();
  for_buffers(page, [&](auto& buffer) {
    std::copy_n(reinterpret_cast<const char*>(buffer.data()), buffer.bytes(), &image[section++->offset]);
    buffer = {};
  });
  File file(path_, O_WRONLY | O_CREAT | O_EXCL);
  file.write(image.data(), bytes_);
  file.close();
  shape_ = std::move(page);
}

std::shared_ptr<const Page> PageFile::open() const {
  const File file(path_, O_RDONLY);
  const auto damaged = [&] {
    return FileError(EIO, path_, "a page of the cache is damaged: make the Dataset again");
  };
  const auto [bytes, changed_at] = file.status();
  if (bytes != bytes_) throw damaged();
  const auto start = std::chrono::steady_clock::now();
  const Memory memory = file.map(bytes_);
  was_slow_ = std::chrono::steady_clock::now() - start > kWorthAThread;
  auto page = std::make_shared<Page>(Page{shape_.rows,
                                          {},
                                          std::vector<Buffer<uint8_t>>(shape_.panels.size()),
                                          {{}, {}, shape_.lists.four_bytes, shape_.lists.entries}});
  page->columns.reserve(shape_.columns.size());
  for (const BinColumn& own : shape_.columns) {
    page->columns.push_back({{}, own.two_bytes, own.listed, {}, own.stride, own.radix});
  }
  const Section* section = sections_.data();
  for_buffers(*page, [&](auto& buffer) {
    buffer = {memory, section->offset, section->size};
    ++section;
  });
  for (size_t f = 0; f < places_.size(); ++f) {
    if (page->columns[f].stride > 0)
      page->columns[f].bins = {memory, sections_[places_[f].first].offset + places_[f].second, 0};
  }
  if (opens_ % kOpensPerCheck == 0 || changed_at != changed_at_) {
    if (checksum_of(*page) != checksum_) throw damaged();
    changed_at_ = changed_at;
  }
  ++opens_;
  return page;
}

}  // namespace fastboost
