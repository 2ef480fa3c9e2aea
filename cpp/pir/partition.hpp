// A partition as it is sent: each index's part, in as few bits as the number of parts needs, lowest
// bit first. Parts are numbered in order of their first index, so each partition has one spelling.
#pragma once

#include <span>
#include <vector>

#include "random/secure.hpp"

namespace fewbits::pir {

inline constexpr size_t most_messages = size_t{1} << 31;

size_t packed_size(size_t count, size_t parts);

class Partition {
 public:
  static constexpr size_t batch = 512;

  // Checks only the sizes; the bytes are borrowed.
  Partition(std::span<const uint8_t> packed, size_t count, size_t parts);

  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] size_t parts() const { return parts_; }

  // Throws std::invalid_argument unless it is spelt as above.
  void check() const;
  [[nodiscard]] size_t part_of(size_t index) const;
  [[nodiscard]] std::vector<size_t> members(size_t part) const;

  // The parts of the indices from `first` on. A whole batch starts at a multiple of 8.
  void unpack(size_t first, std::span<uint32_t> labels) const;

  // Calls visit(first index, parts of it and the next ones) on batches that cover all indices from
  // `start`, a multiple of 8, on.
  template <class Visit>
  void scan(const Visit& visit, size_t start = 0) const {
    uint32_t labels[batch];
    for (size_t first = start; first < count_; first += batch) {
      const std::span<uint32_t> some(labels, smaller(batch, count_ - first));
      unpack(first, some);
      visit(first, some);
    }
  }

 private:
  // Whether the batch from `first` on is known to have only labels below `bound`.
  [[nodiscard]] bool is_below(size_t first, size_t bound) const;

  std::span<const uint8_t> packed_;
  size_t count_;
  size_t parts_;
  size_t width_;
};

// `size` of the indices below `count`, uniformly, in increasing order.
std::vector<size_t> draw_subset(random::SecureBits& source, size_t count, size_t size);

// Partition-and-Code: parts of one more than there are `helpers`, and perhaps a shorter one. The
// wanted index takes a uniform position, and its part is filled from the helpers.
void draw_partition(random::SecureBits& source, size_t count, size_t wanted,
                    std::span<const size_t> helpers, std::span<uint8_t> packed);

}  // namespace fewbits::pir
