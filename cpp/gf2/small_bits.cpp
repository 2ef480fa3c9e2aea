#include "gf2/small_bits.hpp"

#include <bit>

namespace fewbits::small {
namespace {

constexpr size_t half = word_bits / 2;

template <class Body>
void for_ones(uint64_t word, const Body& body) {
  for (; word != 0; word &= word - 1) body(static_cast<size_t>(std::countr_zero(word)));
}

}  // namespace

void multiply_bits(const View& product, const View& a, const View& b) {
  for (size_t i = 0; i < a.rows; ++i) {
    uint64_t sum = 0;
    for_ones(*a.words(i), [&](size_t k) { sum ^= *b.words(k); });
    *product.words(i) = sum;
  }
}

BitEchelon::BitEchelon(const View& matrix, Purpose purpose) : purpose_(purpose) {
  uint64_t pivots = 0;
  for (size_t i = 0; i < matrix.rows; ++i) {
    uint64_t row = *matrix.words(i) | (purpose == Purpose::invert ? uint64_t{1} << (half + i) : 0);
    for_ones(row & pivots, [&](size_t k) { row ^= rows_[k]; });
    if ((row & low_bits(half)) == 0) continue;
    // With pivots taken from the right, the usual null space basis comes out reduced.
    const size_t column =
        purpose == Purpose::null_space ? std::bit_width(row) - 1 : std::countr_zero(row);
    for_ones(pivots, [&](size_t k) { rows_[k] ^= row & -(rows_[k] >> column & 1); });
    rows_[column] = row;
    pivots |= uint64_t{1} << column;
    ++rank_;
  }
  pivots_ = pivots;
}

void BitEchelon::write(const View& target) const {
  if (purpose_ == Purpose::null_space) return write_null_space(target);
  const size_t shift = purpose_ == Purpose::invert ? half : 0;
  size_t next = 0;
  for_ones(pivots_, [&](size_t k) { *target.words(next++) = rows_[k] >> shift; });
  while (next < target.rows) *target.words(next++) = 0;
}

void BitEchelon::write_null_space(const View& basis) const {
  size_t next = 0;
  for_ones(low_bits(basis.columns) & ~pivots_, [&](size_t free) {
    uint64_t vector = uint64_t{1} << free;
    for_ones(pivots_, [&](size_t k) { vector |= (rows_[k] >> free & 1) << k; });
    *basis.words(next++) = vector;
  });
}

}  // namespace fewbits::small
