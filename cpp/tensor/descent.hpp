// What the descents of the squared and Poisson losses share. Vectors are by row or by coordinate.
#pragma once

#include "tensor/entries.hpp"

namespace fewbits::tensor {

// Newton's equations are singular, since scale can move between the modes at no cost.
inline constexpr double least_damping = 1e-10;

struct Stop {
  double tolerance;
  size_t limit;  // Of iterations.
};

struct Progress {
  size_t iterations = 0;
  bool success = false;
};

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

}  // namespace fewbits::tensor
