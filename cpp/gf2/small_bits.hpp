// Packed matrices of a few rows of one word, too small to repay tables or allocating anything.
#pragma once

#include <array>

#include "linalg/view.hpp"

namespace fewbits::small {

// Whether the rest take `matrix`. A row and one of the identity then share a word.
inline bool is_few_bits(const View& matrix) {
  return !matrix.is_empty() && matrix.rows <= word_bits / 2 && matrix.columns <= word_bits / 2;
}

void multiply_bits(const View& product, const View& a, const View& b);

// The reduced basis of the rows.
class BitEchelon {
 public:
  enum class Purpose : uint8_t { reduce, invert, null_space };

  BitEchelon(const View& matrix, Purpose purpose);

  [[nodiscard]] size_t rank() const { return rank_; }
  // What the purpose names. Only a matrix of full rank has an inverse.
  void write(const View& target) const;

 private:
  void write_null_space(const View& basis) const;

  Purpose purpose_;
  size_t rank_ = 0;
  uint64_t pivots_ = 0;
  std::array<uint64_t, word_bits / 2> rows_;  // By the column of their pivot.
};

}  // namespace fewbits::small
