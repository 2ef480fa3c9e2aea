// The collector of unequally likely types. If the draws arrive as a Poisson process of rate 1, the
// types are independent, and a Cauchy integral over complex times recovers a fixed number of draws.
#include <algorithm>
#include <utility>

#include "random/saddle.hpp"
#include "runtime/parallel.hpp"
#include "urns/cauchy.hpp"
#include "urns/laws.hpp"

namespace fewbits::urns {
namespace {

// A type that expects this many more draws than the rarest makes no difference beside it.
constexpr double negligible_lead = 100;

// 1 - exp(-expected).
Complex chance_seen(Complex expected) { return -expm1_of(-expected); }

Complex log_seen(Complex expected) {
  return expected.real() < 1 ? log_of(chance_seen(expected)) : log1p_of(-exp_of(-expected));
}

// The chance of an event after `draws` draws, from ln of its chance at a complex time. The event
// needs `least` draws. Given the event, the Poisson number of draws exceeds that by about as much
// as its variance, which makes the search for the saddle a contraction.
template <class LogChance>
double depoissonise(double draws, double least, const LogChance& log_chance) {
  constexpr double imaginary_step = 1e-30;
  const double excess = std::max(draws - least, 0.5);
  double rho = excess;
  for (int step = 0; step < 50; ++step) {
    // The derivative comes from a step along the imaginary axis, which cancels nothing.
    const double slope = log_chance(rho * Complex(1, imaginary_step)).imag() / imaginary_step;
    const double found = rho + slope - least;
    if (std::abs(found - excess) <= 0.1 * std::sqrt(excess)) break;
    rho *= excess / found;
  }
  const double average = log_circle_average(excess, [&](double theta) {
    const Complex shift = rho * turn(theta);
    return log_chance(rho + shift) + (shift - Complex(0, draws * theta));
  });
  return std::exp(average - random::log_poisson(draws, rho, draws - rho));
}

class Weighted final : public Law {
 public:
  Weighted(std::vector<Kind> kinds, double distinct, double wait)
      : kinds_(std::move(kinds)), distinct_(distinct) {
    for (const Kind& kind : kinds_) types_ += kind.count;
    horizon_ = std::ceil((800 + std::log(types_)) * wait) + distinct;
    if (is_whole()) return;
    for (const auto& [rate, count] : kinds_) {
      commonest_first_.insert(commonest_first_.begin(), static_cast<size_t>(count), rate);
    }
  }

  Range range() override { return {distinct_, infinity}; }

  double mass_at(double draws) override {
    return chance_after(draws - 1, distinct_ - 1, &Weighted::log_density);
  }

  Tails tails_at(double draws) override {
    return from_likely_smaller(
        log_done(std::min(draws, horizon_)).real() > -std::numbers::ln2,
        [&] { return chance_after(draws, distinct_, &Weighted::log_done); },
        [&] { return chance_after(draws, 0, &Weighted::log_waiting); });
  }

  // Newton's method for the time at which few enough types are expected to be missing.
  double guess(double log_cdf) override {
    const double log_goal = std::log(types_ - distinct_ - log_cdf);
    const double rarest = kinds_[0].rate;
    double time = 0;
    for (int step = 0; step < 8; ++step) {
      double missing = 0;
      double slope = 0;
      for (const auto& [rate, count] : kinds_) {
        const double each = count * std::exp((rarest - rate) * time);
        missing += each;
        slope += each * rate;
      }
      time = std::clamp(time + (std::log(missing) - rarest * time - log_goal) * missing / slope,
                        0.0, horizon_);
    }
    return time;
  }

 private:
  [[nodiscard]] bool is_whole() const { return distinct_ == types_; }

  double chance_after(double draws, double least, Complex (Weighted::*log_chance)(Complex)) {
    // By the horizon the sf is below any float, and the saddle would only lose precision.
    return depoissonise(std::min(draws, horizon_), least,
                        [&](Complex time) { return (this->*log_chance)(time); });
  }

  // The kinds that matter at this time.
  [[nodiscard]] std::span<const Kind> rare_kinds(Complex time) const {
    const auto end = std::ranges::partition_point(kinds_, [&](const Kind& kind) {
      return (kind.rate - kinds_[0].rate) * time.real() < negligible_lead;
    });
    poll(200 * real(end - kinds_.begin()));
    return {kinds_.begin(), end};
  }

  // ln of the sum, over the types, of weight(rate) times the chance that the type is unseen.
  template <class Weight>
  [[nodiscard]] Complex log_unseen_sum(Complex time, const Weight& weight) const {
    Complex sum;
    for (const auto& [rate, count] : rare_kinds(time)) {
      sum += count * weight(rate) * exp_of((kinds_[0].rate - rate) * time);
    }
    return log_of(sum) - kinds_[0].rate * time;
  }

  Complex log_done(Complex time) {
    if (!is_whole()) return log_levels(time, distinct_, types_, false);
    Complex logarithm;
    // A product near 1 is held as its difference from 1, and spares a logarithm for each factor.
    Complex pending;
    for (const auto& [rate, count] : rare_kinds(time)) {
      const Complex expected = rate * time;
      if (count > 1 || expected.real() < 1) {
        logarithm += count * log_seen(expected);
        continue;
      }
      pending -= (1.0 + pending) * exp_of(-expected);
      if (std::norm(pending) > 0.25) logarithm += log1p_of(std::exchange(pending, 0));
    }
    return logarithm + log1p_of(pending);
  }

  Complex log_waiting(Complex time) {
    if (!is_whole()) return log_levels(time, 0, distinct_ - 1, false);
    // Late on, the union bound is exact to rounding, and its logarithm does not underflow.
    if (time.real() * kinds_[0].rate > negligible_lead) {
      return log_unseen_sum(time, [](double) { return 1.0; });
    }
    return log_of(-expm1_of(log_done(time)));
  }

  Complex log_density(Complex time) {
    if (!is_whole()) return log_levels(time, distinct_ - 1, distinct_ - 1, true);
    return log_done(time) +
           log_unseen_sum(time, [=](double rate) { return rate / chance_seen(rate * time); });
  }

  // ln of the chance of `first` to `last` types by this time, or of the flow from there to one
  // more. They are elementary symmetric polynomials of the odds that the types are seen. Each is
  // held relative to its largest term, that of the commonest types, so that none overflows.
  Complex log_levels(Complex time, double first, double last, bool is_flow) {
    const std::vector<double>& rates = commonest_first_;
    const size_t types = rates.size();
    levels_.assign(types + 1, {});
    levels_[0].chance = 1;
    Complex last_odds;
    for (size_t i = 0; i < types; ++i) {
      const Complex seen = log_seen(rates[i] * time);
      const Complex odds = seen + rates[i] * time;
      levels_[i + 1].log_leading = levels_[i].log_leading + seen;
      if (i > 0) levels_[i].fall_in_odds = exp_of(odds - last_odds);
      last_odds = odds;
      Complex ratio = 1;
      for (size_t j = i + 1; j > 0; --j) {
        Level& level = levels_[j];
        const Level& fewer = levels_[j - 1];
        if (is_flow) level.flow += ratio * fewer.flow + rates[i] * level.chance;
        level.chance += ratio * fewer.chance;
        ratio *= fewer.fall_in_odds;
      }
      levels_[0].flow += rates[i];
    }
    double unseen_rate = 0;
    for (size_t j = types; j-- > 0;) levels_[j].log_leading -= (unseen_rate += rates[j]) * time;
    poll(10 * real(types * types));

    const std::span<const Level> wanted(&levels_[static_cast<size_t>(first)],
                                        static_cast<size_t>(last - first) + 1);
    double top = -infinity;
    for (const Level& level : wanted) top = std::max(top, level.log_leading.real());
    Complex sum;
    for (const Level& level : wanted) {
      sum += exp_of(level.log_leading - top) * (is_flow ? level.flow : level.chance);
    }
    return top + log_of(sum);
  }

  struct Level {
    Complex chance;
    Complex flow;
    Complex log_leading;
    Complex fall_in_odds;  // From the type before to the type of this number.
  };

  std::vector<Kind> kinds_;
  double distinct_;
  double types_ = 0;
  double horizon_;
  std::vector<double> commonest_first_;
  std::vector<Level> levels_;
};

}  // namespace

LawPointer weighted_law(std::vector<Kind> kinds, double distinct, double wait) {
  return std::make_unique<Weighted>(std::move(kinds), distinct, wait);
}

}  // namespace fewbits::urns
