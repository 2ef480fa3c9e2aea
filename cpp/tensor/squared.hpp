// A descent to a minimum of the squared error.
#pragma once

#include "tensor/descent.hpp"
#include "tensor/layout.hpp"

namespace fewbits::tensor {

// Alternates sweeps of least squares with damped Newton steps, which change `factors`.
Progress descend(const Entries& entries, Lengths shape, const double* values, bool positive,
                 Stop stop, std::span<double> factors);

}  // namespace fewbits::tensor
