// A descent to a minimum of the squared error.
#pragma once

#include "tensor/descent.hpp"
#include "tensor/layout.hpp"

namespace fewbits::tensor {

// Alternates sweeps of least squares with damped Newton steps, which change `factors`.
Progress descend(const Entries& entries, Lengths shape, const double* values, bool positive,
                 Stop stop, std::span<double> factors);

// Mean-field sweeps under a standard normal prior, from `means`, with `noise` as the variance of a
// value. An element that is poorly known carries its variance into the others' equations.
void shrink(const Entries& entries, Lengths shape, const double* values, double noise,
            bool positive, std::span<double> means);

}  // namespace fewbits::tensor
