// The magnitudes of the factors, from nonzero entries.
#pragma once

#include "tensor/least_squares.hpp"
#include "tensor/peeling.hpp"

namespace fewbits::tensor {

struct Magnitude {
  double mantissa = 1;
  int64_t exponent = 0;
  // The same steps solve a second system, from a random start, whose targets are noise the size of
  // the values' rounding. Summed over an entry, what it ends with estimates that entry's error.
  double drift = 0;
};

struct Magnitudes {
  Table<Magnitude> factors;  // By coordinate.
  double misfit = 0;         // The largest, in the logarithm.
  size_t worst_row = 0;
  size_t iterations = 0;
  bool has_converged = true;
};

struct Accuracy {
  double rounding;   // The values' machine epsilon.
  double tolerance;  // A misfit below it is worth little further work.
  size_t max_iterations;
};

// With `factorise`, equations that fit in a narrow band are factored, in place of substitution.
Magnitudes solve_magnitudes(const Peeling& peeling, std::span<const double> values,
                            const Accuracy& accuracy, bool factorise);

}  // namespace fewbits::tensor
