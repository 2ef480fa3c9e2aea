// The entries of a fitted tensor, with NaN for those that the observations do not determine.
#pragma once

#include <vector>

#include "tensor/entries.hpp"

namespace fewbits::tensor {

// A matrix of integers with one column per mode; strides are in bytes.
struct Queries {
  const uint8_t* data;
  size_t rows;
  ptrdiff_t row_stride;
  ptrdiff_t mode_stride;
  size_t item_size;
  bool is_signed;
};

class Predictor {
 public:
  struct Coordinate {
    double mantissa;  // NaN if the factor is unknown, and 0 if it is known to vanish.
    int64_t exponent;
    uint64_t sign_word;  // Null vectors over GF(2).
    uint64_t residue;    // A null vector modulo the prime.
    double drift;
  };

  struct Outcome {
    double drift = 0;  // The largest among the determined entries.
    bool are_inside = true;
  };

  // With `is_certain`, null vectors and drifts need not be summed.
  Predictor(std::vector<size_t> shape, Table<Coordinate> coordinates, uint64_t prime,
            bool is_certain);

  [[nodiscard]] size_t modes() const { return shape_.size(); }
  Outcome predict(double* entries, const Queries& queries) const;

 private:
  [[nodiscard]] bool are_products_safe() const;
  template <class Index>
  Outcome predict_piece(double* entries, const Queries& queries) const;
  template <class Index, class T, class Add, class Body>
  bool fold(const Queries& queries, const T* table, const T& start, const Add& add,
            const Body& body) const;

  std::vector<size_t> shape_;
  Table<Coordinate> coordinates_;
  uint64_t prime_;
  Table<double> plain_factors_;  // If their product is all that an entry needs.
};

}  // namespace fewbits::tensor
