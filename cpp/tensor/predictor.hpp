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

  // A factor, and one word for both of its tests. The tag is the residue over the prime, modulo
  // 2^64, plus the drift in units of a fraction of the tolerance. A determined entry's residues sum
  // to a small multiple of the prime, so if it is accurate its tags sum to almost zero. Those of an
  // undetermined entry sum to a random word.
  struct Tagged {
    double factor;
    uint64_t tag;
  };

  struct Accuracy {
    double largest_drift;  // Over all entries of known factors.
    double tolerance;      // A smaller drift need not be reported.
  };

  struct Outcome {
    double drift = 0;  // The largest among the determined entries.
    bool are_inside = true;
    bool are_settled = true;  // False if tags could not tell an inaccurate entry from an open one.
  };

  // A prime of 1 says that known factors determine their entry.
  Predictor(std::vector<size_t> shape, Table<Coordinate> coordinates, uint64_t prime,
            Accuracy accuracy);

  [[nodiscard]] const std::vector<size_t>& shape() const { return shape_; }
  Outcome predict(double* entries, const Queries& queries) const;
  // All entries, in C order.
  Outcome fill_dense(double* entries) const;

 private:
  template <class Piece>
  Outcome in_pieces(size_t entries, const Piece& piece) const;

  std::vector<size_t> shape_;
  Table<Coordinate> coordinates_;
  uint64_t prime_;
  // At most one of these is filled, if it serves this fit.
  Table<double> plain_;
  Table<Tagged> tagged_;
  uint64_t tag_reach_ = 0;  // A power of two, beyond what the tags of a determined entry sum to.
  bool has_zeros_ = false;
};

}  // namespace fewbits::tensor
