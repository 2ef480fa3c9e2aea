// Converting and rearranging packed bits.
#pragma once

#include <span>

#include "linalg/matrix.hpp"

namespace fewbits {

// Says whether every byte was 0 or 1.
bool pack_bits(const View& packed, const View& bytes);
void unpack_bits(const View& bytes, const View& packed);

// target ^= source, where the target may start on any bit.
void add_bits(const View& target, const View& source);

// The chosen columns, in any order and with repeats.
void select_columns(const View& target, const View& source, std::span<const size_t> chosen);

}  // namespace fewbits
