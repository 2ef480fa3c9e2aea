#include "tensor/magnitudes.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "random/stream.hpp"
#include "tensor/narrow.hpp"

namespace fewbits::tensor {
namespace {

using std::numbers::ln2;
using Role = Peeling::Role;

// No value is this far from 1, in its logarithm.
constexpr double widest_logarithm = 750;
constexpr size_t polishing_iterations = 300;
constexpr double most_factoring_iterations = 500;
constexpr double ridge = 1e-9;

constexpr auto unit_weight = [](size_t) { return 1.0; };

void normalise(Magnitude& factor) {
  int shift = 0;
  factor.mantissa = std::frexp(factor.mantissa, &shift);
  factor.exponent += shift;
}

void multiply_by_exp(Magnitude& factor, double logarithm) {
  const double doublings = std::rint(logarithm / ln2);
  factor.mantissa += factor.mantissa * std::expm1(logarithm - doublings * ln2);
  factor.exponent += static_cast<int64_t>(doublings);
  normalise(factor);
}

double logarithm_of(const Magnitude& ratio) {
  if (std::abs(ratio.exponent) <= static_cast<int64_t>(max_modes)) {
    const double gap = ratio.mantissa * std::bit_cast<double>((ratio.exponent + 1023) << 52) - 1;
    if (std::abs(gap) < 1e-6) return gap - gap * gap / 2;
  }
  return std::log(ratio.mantissa) + static_cast<double>(ratio.exponent) * ln2;
}

// Substitution is tried first, since it crosses a chain of any length in one pass, and least
// squares takes over where that needs a core or amplifies errors. Residuals are always formed from
// the values themselves: a logarithm near 700 has lost three digits.
class Solver {
 public:
  Solver(const Peeling& peeling, std::span<const double> values, const Accuracy& accuracy)
      : peeling_(peeling),
        entries_(peeling.entries),
        values_(values),
        accuracy_(accuracy),
        goal_(2 * static_cast<double>(entries_.modes + 1) * accuracy.rounding),
        result_{Table<Magnitude>(entries_.size)},
        factors_(result_.factors) {}

  Magnitudes run(const Preconditioner& preconditioner) && {
    restart();
    if (preconditioner) {
      refine(unit_weight, accuracy_.max_iterations, preconditioner);
      return std::move(result_);
    }
    if (!peeling_.core.empty() || !substitute(peeling_.inner)) {
      const auto weight = [roles = peeling_.roles.data()](size_t i) {
        return roles[i] == Role::spare || roles[i] == Role::inner ? 1.0 : 0.0;
      };
      refine(weight, accuracy_.max_iterations);
    }
    substitute(peeling_.fringe);
    measure();
    if (!is_within(goal_)) {
      if (!is_within(widest_logarithm)) restart();
      const size_t limit = result_.iterations + polishing_iterations;
      refine(unit_weight, is_within(accuracy_.tolerance) ? smaller(limit, accuracy_.max_iterations)
                                                         : accuracy_.max_iterations);
    }
    return std::move(result_);
  }

 private:
  Magnitude fresh_factor() { return {1, 0, 2 * stream_.uniform() - 1}; }

  void restart() {
    for (Magnitude& factor : factors_) factor = fresh_factor();
  }

  // What is left of row i's value when its factors are divided out.
  [[nodiscard]] FEWBITS_INLINE Magnitude quotient(size_t i, std::span<const uint32_t> row) const {
    int exponent = 0;
    const double mantissa = std::frexp(std::abs(values_[i]), &exponent);
    uint64_t hash = (i + 1) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9U;
    const double noise = static_cast<double>(static_cast<int64_t>(hash)) * 0x1p-64;
    Magnitude product;
    for (const uint32_t j : row) {
      product.mantissa *= factors_[j].mantissa;
      product.exponent += factors_[j].exponent;
      product.drift += factors_[j].drift;
    }
    return {mantissa / product.mantissa, exponent - product.exponent,
            noise * accuracy_.rounding - product.drift};
  }

  // Row i's residuals, which also go on record.
  FEWBITS_INLINE Pair residuals(size_t i, std::span<const uint32_t> row) {
    const Magnitude rest = quotient(i, row);
    const double misfit = logarithm_of(rest);
    if (std::abs(misfit) > result_.misfit) {
      result_.misfit = std::abs(misfit);
      result_.worst_row = i;
    }
    drift_misfit_ = std::max(drift_misfit_, std::abs(rest.drift));
    return Pair{misfit, rest.drift};
  }

  [[nodiscard]] bool is_within(double bound) const {
    return result_.misfit <= bound && drift_misfit_ <= bound;
  }

  void measure() {
    result_.misfit = drift_misfit_ = 0;
    for_each_row(entries_, factors_.data(), [&](size_t i, auto row) { residuals(i, row); });
  }

  // Gives up, and forgets these steps' factors, if they amplify what they start from.
  bool substitute(std::span<const Peeling::Step> steps) {
    const double bound = 64 * static_cast<double>(entries_.modes);
    for (const auto [row, coordinate] : steps) {
      Magnitude& factor = factors_[coordinate] = {};
      factor = quotient(row, entries_.row(row));
      normalise(factor);
      poll(bound);
      if (std::abs(factor.drift) > bound || std::abs(factor.exponent) > int64_t{1} << 44) {
        for (const Peeling::Step& step : steps) factors_[step.coordinate] = fresh_factor();
        return false;
      }
    }
    return true;
  }

  // Solves for the residuals again and again, until they are rounding errors or stop shrinking.
  template <class Weight>
  void refine(const Weight& weight, size_t max_iterations,
              const Preconditioner& preconditioner = {}) {
    LeastSquares least_squares(entries_, weight, preconditioner);
    result_.has_converged = true;
    Pair previous = Pair{} + std::numeric_limits<double>::infinity();
    for (bool is_digging = false;;) {
      result_.misfit = drift_misfit_ = 0;
      const Pair squares = least_squares.set_targets(
          factors_.data(), [&](size_t i, auto row) { return residuals(i, row); });
      const auto has_shrunk = 4 * squares < previous;
      const bool has_stalled = (has_shrunk[0] | has_shrunk[1]) == 0;
      // Along a chain even misfits within the goal add up, and a preconditioner makes rounds cheap.
      const bool is_done = is_within(goal_) && (has_stalled || !preconditioner);
      if (is_done || (has_stalled && is_digging) || !result_.has_converged) return;
      previous = squares;
      // A residual that resists may lie along small singular values, which the gradient hides.
      is_digging |= has_stalled;
      const double needed = goal_ / (100 * std::max(result_.misfit, drift_misfit_));
      const auto [iterations, has_converged] = least_squares.solve(
          is_digging ? 1e-12 : std::clamp(needed, 1e-9, 1e-2), max_iterations - result_.iterations);
      result_.iterations += iterations;
      result_.has_converged = has_converged;
      for (size_t j = 0; j < entries_.size; ++j) {
        const Pair change = least_squares.solution()[j];
        multiply_by_exp(factors_[j], change[0]);
        factors_[j].drift += change[1];
      }
    }
  }

  const Peeling& peeling_;
  const Entries entries_;
  const std::span<const double> values_;
  const Accuracy accuracy_;
  const double goal_;  // The misfit that rounding alone can cause.
  Magnitudes result_;
  const std::span<Magnitude> factors_;
  double drift_misfit_ = 0;
  random::Stream stream_{random::Key{}, 0};
};

}  // namespace

Magnitudes solve_magnitudes(const Peeling& peeling, std::span<const double> values,
                            const Accuracy& accuracy, bool factorise) {
  if (factorise) {
    if (NarrowSolver narrow(peeling.entries); narrow.cost() <= most_factoring_iterations) {
      narrow.factor(unit_weight, ridge, [](size_t) { return 0.0; });
      return Solver(peeling, values, accuracy).run([&](std::span<Pair> x) { narrow.solve(x); });
    }
  }
  return Solver(peeling, values, accuracy).run({});
}

}  // namespace fewbits::tensor
