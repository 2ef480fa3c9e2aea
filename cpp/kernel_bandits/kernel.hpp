// A covariance between numbered actions, evaluated a block at a time.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernel_bandits/panels.hpp"

namespace fewbits::kernel_bandits {

using Indices = std::span<const int64_t>;
using Panel = std::vector<Row>;

inline size_t panels_for(size_t count) { return ceil_div(count, panel_width); }

// The items of panel `number`.
inline Indices panel_of(Indices all, size_t number) {
  const size_t first = number * panel_width;
  return all.subspan(first, smaller(panel_width, all.size() - first));
}

// Consecutive rows read as one long vector.
template <class Rows>
auto& entry(Rows& rows, size_t position) {
  return rows[position / panel_width].lanes[position % panel_width];
}

inline double square(double x) { return x * x; }

// Actions laid out in lanes. It borrows them.
struct Columns {
  Indices actions;
  std::vector<Row> coordinates;
};

class Kernel {
 public:
  // Fills a row-major block.
  using Call = std::function<void(Indices rows, Indices columns, double* block)>;

  // `data`, which is borrowed, has `width` numbers for each action: its coordinates in units of the
  // length scale, its row of the table, or for a call its variance. `profile` is the general Matern
  // kernel's.
  Kernel(Family family, std::span<const double> data, size_t width, Call call, Profile profile);

  [[nodiscard]] size_t size() const { return variances_.size(); }
  [[nodiscard]] double variance(int64_t action) const { return variances_[action]; }
  // The largest variance, or 1 if all are zero.
  [[nodiscard]] double scale() const { return scale_; }
  // Whether several threads may evaluate it at once.
  [[nodiscard]] bool is_native() const { return family_ != Family::call; }

  [[nodiscard]] Columns columns(Indices actions) const;
  // Writes panels_for(columns) rows for each of `rows`. Spare lanes hold finite numbers.
  void evaluate(Indices rows, const Columns& columns, Row* out) const;
  // The kernel between `rows` and at most one panel's actions.
  [[nodiscard]] Panel panel(Indices rows, Indices lanes) const;
  [[nodiscard]] Row variances(Indices lanes) const;

  // Throws std::domain_error if a conditional variance is negative by more than rounding.
  void require_semidefinite(double variance) const;

 private:
  Family family_;
  std::span<const double> data_;
  size_t width_;
  Call call_;
  Profile profile_;
  std::vector<double> variances_;
  double scale_ = 0;
};

// The row-major matrix of a built-in kernel between two sets of points, each of which has a
// coordinate for each of `scales`, which are one over the lengths.
void cross_covariances(Family family, const Profile& profile, std::span<const double> scales,
                       std::span<const double> left, std::span<const double> right, double* out);

}  // namespace fewbits::kernel_bandits
