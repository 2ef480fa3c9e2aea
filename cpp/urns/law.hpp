// The law of an integer: what each exact method supplies, and what follows from that.
#pragma once

#include <cmath>
#include <limits>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "runtime/basics.hpp"

namespace fewbits::urns {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct NoExactMethod : std::runtime_error {
  NoExactMethod(const std::string& what, const std::string& reason);
};

// Throws NoExactMethod for `what` if `size`, which is called `name`, is past its limit.
void require_at_most(double size, double limit, const char* what, const char* name);

struct Moments {
  double mean;
  double variance;
};

struct Tails {
  double below;  // P(X <= x).
  double above;  // P(X > x).
};

struct Range {
  double low;
  double high;
};

// Both tails, the larger replaced by the complement of the smaller.
Tails from_smaller(double below, double above);

// Both tails, from the one that is likely to be the smaller. The other is found only if need be.
template <class Below, class Above>
Tails from_likely_smaller(bool is_above, const Below& below, const Above& above) {
  constexpr double most_complemented = 0.75;
  const double first = is_above ? above() : below();
  double second = 1 - first;
  if (first > most_complemented) second = is_above ? below() : above();
  return is_above ? from_smaller(second, first) : from_smaller(first, second);
}

// ln(1 - p), from ln p < 0.
inline double log_complement(double logarithm) {
  return logarithm < -1 ? std::log1p(-std::exp(logarithm)) : std::log(-std::expm1(logarithm));
}

// Values are numbered in ascending order by consecutive whole positions, which for most laws are
// the values themselves. A law fills its tables as they are needed, so it serves one thread.
class Law {
 public:
  Law() = default;
  Law(const Law&) = delete;
  Law& operator=(const Law&) = delete;
  virtual ~Law() = default;

  // Some laws leave their moments to quadrature, outside the core.
  virtual Moments moments() { throw std::logic_error("this law has no moments of its own"); }
  virtual double mean() { return moments().mean; }

  // The first and last positions. It throws if there is no exact distribution.
  virtual Range range() = 0;
  virtual double mass_at(double position) = 0;
  // For any position but the last.
  virtual Tails tails_at(double position) = 0;
  // A position near the one whose cdf has this logarithm, which is negative.
  virtual double guess(double /*log_cdf*/) { return 0; }

  [[nodiscard]] virtual double value_of(double position) const { return position; }
  // Of the greatest value up to x, for x within the support.
  [[nodiscard]] virtual double position_of(double x) const { return std::floor(x); }

  // A probability this close, relatively, to a step of the cdf is taken to be on it.
  [[nodiscard]] virtual double slack() const { return 0x1p-45; }
  // Whether one value or the moments may take more than some microseconds.
  [[nodiscard]] virtual bool is_slow() const { return true; }
};

using LawPointer = std::unique_ptr<Law>;
using Points = std::variant<std::span<const double>, std::span<const int64_t>>;

Range support(Law& law);
void pmf(Law& law, Points x, double* results);
void cdf(Law& law, Points x, double* results);
void sf(Law& law, Points x, double* results);
// The least values with cdf >= q, and with sf <= q, for q in [0, 1]. The ends are as in SciPy.
void ppf(Law& law, std::span<const double> q, double* results);
void isf(Law& law, std::span<const double> q, double* results);

}  // namespace fewbits::urns
