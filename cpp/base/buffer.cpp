#include "base/buffer.hpp"

#include <sys/mman.h>

#include <cstring>
#include <new>

namespace fastboost {
namespace {

// From this size, memory comes straight from the system: it arrives zeroed, costs nothing until it is
// touched, and goes back when freed.
constexpr size_t kMappedBytes = size_t{256} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kPage = size_t{64} << 10;  // a multiple of every system's page size
constexpr std::align_val_t kCacheLine{64};

char* map(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return static_cast<char*>(memory);
}

// Random access to big arrays is bound by the TLB unless they lie on huge pages.
char* map_huge(size_t bytes) {
  char* start = map(bytes + kHugePage);
  const auto address = reinterpret_cast<uintptr_t>(start);
  const size_t lead = round_up(address, kHugePage) - address;
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + bytes, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(start + lead, bytes, MADV_HUGEPAGE);
#endif
  return start + lead;
}

}  // namespace

Memory allocate_zeroed(size_t bytes) {
  if (bytes < kMappedBytes) {
    return {std::memset(::operator new(bytes, kCacheLine), 0, bytes),
            [](void* memory) { ::operator delete(memory, kCacheLine); }};
  }
  bytes = round_up(bytes, kPage);
  return {bytes >= kHugePage ? map_huge(bytes) : map(bytes),
          [bytes](void* memory) { munmap(memory, bytes); }};
}

}  // namespace fastboost
