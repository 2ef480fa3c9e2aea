// A descent to a minimum of the squared error.
#pragma once

#include "tensor/descent.hpp"
#include "tensor/layout.hpp"

namespace fewbits::tensor {

struct Observed {
  Entries entries;
  Lengths shape;
  const double* values;
};

inline double product_over(std::span<const uint32_t> row, const double* factors) {
  double product = 1;
  for (const uint32_t j : row) product *= factors[j];
  return product;
}

double squared_error(const Observed& observed, const double* factors);

// Alternates sweeps of least squares with damped Newton steps, which change `factors`.
Progress descend(const Observed& observed, bool positive, Stop stop, std::span<double> factors);

}  // namespace fewbits::tensor
