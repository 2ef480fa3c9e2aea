// CRC-32 at the speed of XOR: a long message is first reduced to a short one with its checksum.
#pragma once

#include <span>
#include <vector>

#include "bytes/division.hpp"

namespace fewbits {

// Bytes, and the value from which their CRC-32 is to be continued.
struct Condensed {
  std::vector<uint8_t> bytes;
  uint32_t value;
};

// Condenses `data`, continued from `value`. Their last additions can share the pass over memory.
class Condenser {
 public:
  Condenser(std::span<const uint8_t> data, uint32_t value);

  // Adds to the data at `target`, which lies past all that was added to before.
  void add(uint8_t* target, std::span<const uint8_t> addend);
  Condensed finish();

 private:
  // These are of offsets into the data.
  [[nodiscard]] size_t unit_below(size_t offset) const;
  void divide_to(size_t stop);
  template <class Divide>
  void advance(size_t stop, const Divide& divide);

  std::span<const uint8_t> data_;
  uint32_t value_;
  // Between these lie whole cache lines, and after them the last period and a rim. Short data
  // have 0 for both, and are their own condensation.
  size_t head_ = 0;
  size_t end_ = 0;
  size_t done_ = 0;
  size_t place_ = 0;  // In the period.
  alignas(cache_line) uint8_t quotient_[division_period];
};

}  // namespace fewbits
