// Converting and rearranging packed bits.
#pragma once

#include <span>

#include "linalg/matrix.hpp"

namespace fewbits {

// Says whether every byte was 0 or 1.
bool pack_bits(const View& packed, const View& bytes);
// The same for numbers of any width, `step` bytes apart, that are 0 or have the bits of `one`.
bool pack_numbers(const View& packed, const View& numbers, ptrdiff_t step, uint64_t one);
void unpack_bits(const View& bytes, const View& packed);

// target ^= source, where the target may start on any bit.
void add_bits(const View& target, const View& source);

// Copies a source that may start on any bit.
void align_bits(const View& target, const View& source);

// A byte for each row: its product with the packed `vector`.
void multiply_vector(uint8_t* bytes, const View& matrix, const View& vector);

void kronecker(const View& target, const View& a, const View& b);

// The chosen columns, in any order and with repeats.
void select_columns(const View& target, const View& source, std::span<const size_t> chosen);

}  // namespace fewbits
