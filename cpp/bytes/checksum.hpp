// CRC-32 at the speed of XOR: a long message is first reduced to a short one with its checksum.
#pragma once

#include <span>
#include <vector>

#include "bytes/division.hpp"

namespace fewbits {

// Bytes whose CRC-32, continued from 0xffffffff, is that of `data` continued from `value`. The data
// must have at least `least_condensed_size` bytes.
std::vector<uint8_t> condense(std::span<const uint8_t> data, uint32_t value);

inline constexpr size_t least_condensed_size = 2 * division_period;

}  // namespace fewbits
