#include "urns/law.hpp"

#include <algorithm>
#include <cstdio>

#include "runtime/parallel.hpp"
#include "urns/memo.hpp"

namespace fewbits::urns {
namespace {

constexpr double cycles_per_value = 2000;
// Finding a quantile alone takes about this many values of the cdf.
constexpr double values_per_search = 8;
constexpr double most_listed = 1 << 24;

std::string shown(double size) {
  char digits[32];
  std::string text(digits,
                   std::snprintf(digits, sizeof digits, size < 1e18 ? "%.0f" : "%.3g", size));
  for (size_t end = text.size(); size < 1e18 && end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

double as_chance(double rounded) { return std::clamp(rounded, 0.0, 1.0); }

template <class Function>
void evaluate(Points x, double* results, const Function& function) {
  const auto run = [&](auto points) {
    for_each_memoised(
        points.size(), [=](size_t i) { return points[i]; },
        [&](auto each) { return std::isnan(each) ? real(each) : function(real(each)); },
        [=](size_t i, double value) { results[i] = value; });
  };
  std::visit(run, x);
}

void tail(Law& law, Points x, double* results, double Tails::* side) {
  const Range ends = support(law);
  evaluate(x, results, [&](double each) {
    if (each < ends.low) return Tails{0, 1}.*side;
    if (each >= ends.high) return Tails{1, 0}.*side;
    return as_chance(law.tails_at(law.position_of(each)).*side);
  });
}

// The heights of an upper tail are negated, so that both tails rise to their levels.
class Quantiles {
 public:
  Quantiles(Law& law, bool is_upper)
      : law_(law), range_(law.range()), slack_(law.slack()), is_upper_(is_upper) {}

  void find(std::span<const double> q, double* results) {
    list_if_worthwhile(q);
    for_each_polled(q.size(), 50, [&](size_t i) {
      const double each = q[i];
      results[i] = each > 0 && each < 1 ? law_.value_of(position(level_of(each))) : end(each);
    });
  }

 private:
  [[nodiscard]] double end(double q) const {
    if (std::isnan(q)) return q;
    return (q > 0) == is_upper_ ? law_.value_of(range_.low) - 1 : law_.value_of(range_.high);
  }

  [[nodiscard]] double level_of(double q) const {
    return (is_upper_ ? -q : q) - slack_ * std::min(q, 1 - q);
  }

  double height(double position) {
    poll(cycles_per_value);
    const Tails tails = position < range_.high ? law_.tails_at(position) : Tails{1, 0};
    return is_upper_ ? -tails.above : tails.below;
  }

  void list_if_worthwhile(std::span<const double> q) {
    if (real(q.size()) < values_per_search) return;
    Range extremes{1, 0};
    for (const double each : q) {
      if (each > 0 && each < 1)
        extremes = {std::min(extremes.low, each), std::max(extremes.high, each)};
    }
    if (extremes.low > extremes.high) return;
    const auto [first, last] =
        std::minmax({search(level_of(extremes.low)), search(level_of(extremes.high))});
    if (last - first > std::min(values_per_search * real(q.size()), most_listed)) return;
    first_listed_ = first;
    for (size_t i = 0; real(i) <= last - first; ++i) listed_.push_back(height(first + real(i)));
  }

  double position(double level) {
    if (listed_.empty()) return search(level);
    // Levels come in any order, so this search has no branch to mispredict.
    size_t first = 0;
    for (size_t count = listed_.size(); count > 1; count -= count / 2) {
      first += count / 2 & -static_cast<size_t>(listed_[first + count / 2 - 1] < level);
    }
    return first_listed_ + real(first);
  }

  // It gallops from a guess, and then bisects. Above 2^53 it steps by floats.
  double search(double level) {
    const double guess = law_.guess(is_upper_ ? std::log1p(level) : std::log(level));
    double probe = std::clamp(std::round(guess), range_.low, range_.high);
    double stride = std::max(std::ceil(probe * 0x1p-52), 1.0);
    double short_of = std::floor(std::nextafter(range_.low, -infinity));
    double enough = range_.high;
    while (true) {
      const bool is_reached = height(probe) >= level;
      (is_reached ? enough : short_of) = probe;
      const double middle = std::floor(short_of / 2 + enough / 2);
      probe = is_reached ? std::max(probe - stride, middle) : std::min(probe + stride, middle);
      if (!(short_of < probe && probe < enough)) return enough;
      stride *= 4;
    }
  }

  Law& law_;
  Range range_;
  double slack_;
  bool is_upper_;
  double first_listed_ = 0;
  std::vector<double> listed_;
};

}  // namespace

NoExactMethod::NoExactMethod(const std::string& what, const std::string& reason)
    : std::runtime_error("no exact " + what + " " + reason + "; simulate with rvs(size) instead") {}

void require_at_most(double size, double limit, const char* what, const char* name) {
  if (size <= limit) return;
  throw NoExactMethod(
      what, std::string("when ") + name + " is above " + shown(limit) + ", got " + shown(size));
}

Tails from_smaller(double below, double above) {
  if (below <= above) return {below, 1 - below};
  // The cdf is rounded down until it is indistinguishable from 1. Then comparing it with q is the
  // same as comparing the far more precise sf with 1 - q, and the quantiles near 1 are exact.
  const double rest = 1 - above;
  return {1 - rest < above && rest < 1 ? rest - 0x1p-53 : rest, above};
}

Range support(Law& law) {
  const Range range = law.range();
  return {law.value_of(range.low), law.value_of(range.high)};
}

void pmf(Law& law, Points x, double* results) {
  const Range ends = support(law);
  evaluate(x, results, [&](double each) {
    if (each < ends.low || each > ends.high || each == infinity) return 0.0;
    const double position = law.position_of(each);
    return law.value_of(position) == each ? as_chance(law.mass_at(position)) : 0.0;
  });
}

void cdf(Law& law, Points x, double* results) { tail(law, x, results, &Tails::below); }

void sf(Law& law, Points x, double* results) { tail(law, x, results, &Tails::above); }

void ppf(Law& law, std::span<const double> q, double* results) {
  Quantiles(law, false).find(q, results);
}

void isf(Law& law, std::span<const double> q, double* results) {
  Quantiles(law, true).find(q, results);
}

}  // namespace fewbits::urns
