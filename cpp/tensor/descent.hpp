// The inner loops of the squared and Poisson losses. Vectors are by row or by coordinate.
#pragma once

#include "tensor/entries.hpp"

namespace fewbits::tensor {

// With A the rows' 0/1 matrix: (A' diag(curvatures) A + damping diag(scales)) step = descent.
struct NewtonSystem {
  const double* curvatures;  // By row, of either sign.
  const double* scales;      // About the diagonal. Where it is 0, so is the step.
  const double* descent;
  double damping;
};

// Conjugate gradients, until the residual has shrunk by `reduction`. Returns false if they met a
// direction that does not curve upwards, and stopped there.
bool newton_step(const Entries& entries, const NewtonSystem& system, double reduction,
                 double* step);

// One sweep of alternating least squares. An element that no row constrains stays as it is.
void sweep(const Entries& entries, const double* values, bool positive, double* factors);

}  // namespace fewbits::tensor
