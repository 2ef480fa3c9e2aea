#include "runtime/buffer.hpp"

#include <sys/mman.h>

#include <sstream>
#include <stdexcept>
#include <utility>

namespace fewbits {
namespace {

constexpr size_t huge_page = size_t{1} << 21;

thread_local Buffer spare;

}  // namespace

void check_size(double bytes, const char* name) {
  if (bytes <= size_limit) return;
  std::ostringstream message;
  message.precision(17);
  message << name << " would take " << bytes << " bytes; the limit is " << (size_limit >> 30)
          << " GiB";
  throw std::length_error(message.str());
}

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  if (std::align(huge_page, huge_page, data, size) != nullptr) madvise(data, size, MADV_HUGEPAGE);
#endif
}

Buffer::Buffer(size_t size) : size_(size) {
  check_size(static_cast<double>(size), "the work space");
  const size_t alignment = size >= 2 * huge_page ? huge_page : cache_line;
  size_t space = size + alignment;
  owner_.reset(new uint8_t[space]);
  void* start = owner_.get();
  data_ = static_cast<uint8_t*>(std::align(alignment, size, start, space));
  if (alignment == huge_page) advise_huge_pages(data_, size);
}

Scratch::Scratch(size_t size) : buffer_(std::move(spare)) {
  if (buffer_.size() < size) buffer_ = Buffer(size);
}

Scratch::~Scratch() { spare = std::move(buffer_); }

}  // namespace fewbits
