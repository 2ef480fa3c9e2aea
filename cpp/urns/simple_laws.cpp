// Laws that need no special functions: tables, geometric waits, and maxima of other laws.
#include <algorithm>

#include "urns/laws.hpp"

namespace fewbits::urns {
namespace {

class Table final : public Law {
 public:
  explicit Table(std::vector<Atom> atoms) {
    if (!std::ranges::is_sorted(atoms, {}, &Atom::value)) {
      std::ranges::sort(atoms, {}, &Atom::value);
    }
    for (const Atom& atom : atoms) {
      if (atoms_.empty() || atoms_.back().value < atom.value) atoms_.push_back({atom.value, 0});
      atoms_.back().mass += atom.mass;
    }
  }

  Moments moments() override {
    // Measured from the mode, the rounding of the masses costs the variance no digits.
    const double mode = std::ranges::max(atoms_, {}, &Atom::mass).value;
    Sum shift;
    for (const auto& [value, mass] : atoms_) shift += mass * (value - mode);
    Sum variance;
    for (const auto& [value, mass] : atoms_) {
      const double deviation = value - mode - shift.value();
      variance += mass * (deviation * deviation);
    }
    return {mode + shift.value(), variance.value()};
  }

  Range range() override { return {0, real(atoms_.size() - 1)}; }

  double mass_at(double position) override { return atoms_[static_cast<size_t>(position)].mass; }

  Tails tails_at(double position) override {
    if (tails_.empty()) {
      tails_.resize(atoms_.size());
      for (size_t i = atoms_.size() - 1; i > 0; --i) {
        tails_[i - 1].above = tails_[i].above + atoms_[i].mass;
      }
      double below = 0;
      for (size_t i = 0; i < atoms_.size(); ++i) {
        tails_[i] = from_smaller(below += atoms_[i].mass, tails_[i].above);
      }
    }
    return tails_[static_cast<size_t>(position)];
  }

  [[nodiscard]] double value_of(double position) const override {
    return atoms_[static_cast<size_t>(position)].value;
  }

  [[nodiscard]] double position_of(double x) const override {
    return real(std::ranges::upper_bound(atoms_, x, {}, &Atom::value) - atoms_.begin() - 1);
  }

  [[nodiscard]] bool is_slow() const override { return atoms_.size() > 1000; }

 private:
  std::vector<Atom> atoms_;
  std::vector<Tails> tails_;
};

class Geometric final : public Law {
 public:
  Geometric(double success, double failure)
      : success_(success),
        failure_(failure),
        log_failure_(failure < 0.5 ? std::log(failure) : std::log1p(-success)) {}

  Moments moments() override { return {1 / success_, failure_ / success_ / success_}; }

  Range range() override { return {1, infinity}; }

  double mass_at(double draws) override { return success_ * std::exp((draws - 1) * log_failure_); }

  Tails tails_at(double draws) override {
    return from_smaller(-std::expm1(draws * log_failure_), std::exp(draws * log_failure_));
  }

  double guess(double log_cdf) override { return log_complement(log_cdf) / log_failure_; }

  [[nodiscard]] bool is_slow() const override { return false; }

 private:
  double success_;
  double failure_;
  double log_failure_;
};

class Slowest final : public Law {
 public:
  Slowest(LawPointer each, double count) : each_(std::move(each)), count_(count) {}

  Range range() override { return each_->range(); }

  // All have finished by now, and not all of them earlier.
  double mass_at(double position) override {
    const Tails tails = position < range().high ? each_->tails_at(position) : Tails{1, 0};
    if (tails.below <= 0) return 0;
    const double just_now = std::clamp(each_->mass_at(position) / tails.below, 0.0, 1.0);
    return std::exp(log_all(tails)) * -std::expm1(count_ * std::log1p(-just_now));
  }

  Tails tails_at(double position) override {
    const double logarithm = log_all(each_->tails_at(position));
    return from_smaller(std::exp(logarithm), -std::expm1(logarithm));
  }

  double guess(double log_cdf) override {
    return each_->guess(std::min(log_cdf / count_, -std::numeric_limits<double>::denorm_min()));
  }

  [[nodiscard]] double value_of(double position) const override {
    return each_->value_of(position);
  }
  [[nodiscard]] double position_of(double x) const override { return each_->position_of(x); }
  [[nodiscard]] bool is_slow() const override { return each_->is_slow(); }

 private:
  [[nodiscard]] double log_all(Tails tails) const {
    return count_ * (tails.below < tails.above ? std::log(tails.below) : std::log1p(-tails.above));
  }

  LawPointer each_;
  double count_;
};

}  // namespace

LawPointer table_law(std::vector<Atom> atoms) { return std::make_unique<Table>(std::move(atoms)); }

LawPointer geometric_law(double success, double failure) {
  return std::make_unique<Geometric>(success, failure);
}

LawPointer slowest_law(LawPointer each, double count) {
  return std::make_unique<Slowest>(std::move(each), count);
}

}  // namespace fewbits::urns
