// A number of about 30 digits, as the unevaluated sum of two doubles.
#pragma once

#include <cmath>

namespace fewbits::urns {

struct Precise {
  double high = 0;  // The nearest double.
  double low = 0;

  friend Precise operator+(Precise a, Precise b) {
    const double sum = a.high + b.high;
    const double from_b = sum - a.high;
    const double lost = (a.high - (sum - from_b)) + (b.high - from_b);
    return rounded(sum, lost + (a.low + b.low));
  }

  friend Precise operator*(Precise a, Precise b) {
    const double product = a.high * b.high;
    const double lost = std::fma(a.high, b.high, -product);
    return rounded(product, lost + (a.high * b.low + a.low * b.high));
  }

  Precise operator-() const { return {-high, -low}; }

  [[nodiscard]] Precise inverse() const {
    const double first = 1 / high;
    return rounded(first, first * (std::fma(-first, high, 1) - first * low));
  }

 private:
  static Precise rounded(double large, double small) {
    const double sum = large + small;
    return {sum, small - (sum - large)};
  }
};

// A sum whose roundings do not accumulate.
class Sum {
 public:
  void operator+=(double term) {
    const Precise exact = Precise{sum_} + Precise{term};
    sum_ += term;
    lost_ += exact.low;
  }

  [[nodiscard]] double value() const { return sum_ + lost_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

}  // namespace fewbits::urns
