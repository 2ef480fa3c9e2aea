// Memory for a series of products. Freed after each, it would leave holes in the heap that the next
// does not fit, or go back to the system and fault in again.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "runtime/buffer.hpp"

namespace fewbits {

class WorkSpace {
 public:
  explicit WorkSpace(size_t room) : room_(room) {}

  // The bytes that each thread should keep within.
  [[nodiscard]] size_t room() const { return room_; }

  Buffer take(size_t size) {
    Buffer buffer;
    if (const std::scoped_lock lock(mutex_); !unused_.empty()) {
      buffer = std::move(unused_.back());
      unused_.pop_back();
    }
    if (buffer.size() < size) buffer = Buffer(std::max(size, room_));
    return buffer;
  }

  void give_back(Buffer buffer) {
    const std::scoped_lock lock(mutex_);
    unused_.push_back(std::move(buffer));
  }

 private:
  size_t room_;
  std::mutex mutex_;
  std::vector<Buffer> unused_;
};

}  // namespace fewbits
