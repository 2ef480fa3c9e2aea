// The kernels of each tier for kernel bandits. They work on panels: matrices with one lane for each
// of 16 actions or users. No sum crosses lanes, so every tier computes the same bits.
#pragma once

#include "runtime/tier.hpp"

namespace fewbits::kernel_bandits {

inline constexpr size_t panel_width = 16;

struct Row {
  double lanes[panel_width];
};

// The first six are formulas of the coordinates.
enum class Family : uint8_t {
  squared_exponential,
  matern1,
  matern3,
  matern5,
  matern,
  linear,
  table,
  call
};

// exp(-x) counts as zero past this, which keeps slow subnormal numbers out of later products.
inline constexpr double negligible_decay = 80;

// Minus the logarithm of a kernel, by squared distance: zero before `start`, and then polynomials
// on equal parts of each octave, each of which runs from -1 to 1. The last value holds for ever.
struct Profile {
  static constexpr int octave_bits = 2;
  static constexpr size_t terms = 12;

  double start = 0;
  const double* coefficients = nullptr;
  size_t pieces = 0;
};

// Where a row of a packed lower triangle starts.
FEWBITS_INLINE constexpr size_t triangle_offset(size_t row) { return row * (row + 1) / 2; }

struct PanelKernels {
  // out[i] is the sum over j < depth of weights[i * stride + j] * panel[j], for i < count.
  void (*combine)(const Row* panel, size_t depth, const double* weights, size_t stride,
                  size_t count, Row* out);
  // Forward substitution of rows [first, last), whose squares are taken from `variance`. A row
  // whose pivot is zero becomes zero.
  void (*substitute)(Row* panel, const double* triangle, size_t first, size_t last, Row& variance);
  // Multiplies rows [0, last) by the triangle, in place. Those before `first` must be zero.
  void (*multiply)(Row* panel, const double* triangle, size_t first, size_t last);
  void (*squared_distances)(const Row* panel, size_t depth, const double* point, Row& out);
  // The kernel between `point` and each of `count` consecutive panels of coordinates.
  void (*covariances)(Family family, const Profile& profile, const Row* panels, size_t dimension,
                      size_t count, const double* point, Row* out);
  void (*subtract_scaled)(Row* target, const Row* source, size_t count, double factor);
};

}  // namespace fewbits::kernel_bandits

namespace fewbits {
using kernel_bandits::PanelKernels;
FEWBITS_KERNEL_TABLE(PanelKernels, panel_kernels)
}  // namespace fewbits
