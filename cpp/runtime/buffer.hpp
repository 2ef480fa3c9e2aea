// Uninitialised memory on cache-line boundaries.
#pragma once

#include <atomic>
#include <memory>

#include "runtime/basics.hpp"

namespace fewbits {

inline constexpr size_t size_limit = size_t{64} << 30;

// Throws std::length_error if an array of this many bytes is past the limit.
void check_size(double bytes, const char* name);

// Fresh memory faults in sooner as huge pages, where the system has them.
void advise_huge_pages(void* data, size_t size);

class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size);

  [[nodiscard]] uint8_t* data() const { return data_; }
  [[nodiscard]] size_t size() const { return owner_ ? size_ : 0; }

 private:
  std::unique_ptr<uint8_t[]> owner_;
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

// Borrows the thread's spare buffer, which saves allocating and faulting in a new one.
class Scratch {
 public:
  explicit Scratch(size_t size);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] uint8_t* data() const { return buffer_.data(); }

 private:
  Buffer buffer_;
};

// A table filled on first use. It takes no lock, which a fork could leave held.
class LazyTable {
 public:
  LazyTable() = default;
  ~LazyTable() { delete table_.load(); }
  LazyTable(const LazyTable&) = delete;
  LazyTable& operator=(const LazyTable&) = delete;

  [[nodiscard]] bool is_filled() const { return table_.load() != nullptr; }

  template <class Fill>
  const uint8_t* get(size_t size, const Fill& fill) const {
    Buffer* table = table_.load();
    if (table == nullptr) {
      auto fresh = std::make_unique<Buffer>(size);
      fill(fresh->data());
      if (table_.compare_exchange_strong(table, fresh.get())) table = fresh.release();
    }
    return table->data();
  }

 private:
  mutable std::atomic<Buffer*> table_{nullptr};
};

}  // namespace fewbits
