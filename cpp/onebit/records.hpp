// Passes over the records of one side.
#pragma once

#include "onebit/kernels.hpp"

namespace fewbits::onebit {

struct Records {
  Format format;
  const float* data;
  size_t count;

  [[nodiscard]] const float* at(size_t slot) const { return data + slot * format.stride(); }
  [[nodiscard]] double cycles_each() const {
    return static_cast<double>(format.stride() * (format.rank + 4)) / 2;
  }
};

// Writes the Gram matrix of the vectors (factors, bias, 1), and the summed variances of the factors
// and bias. Returns the largest |factors|^2.
float moments(const Records& records, double* gram, double* variances);
void transform(const Records& records, const float* map, Format to, float* results);

}  // namespace fewbits::onebit
