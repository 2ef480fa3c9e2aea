#include "urns/reinforced_law.hpp"

#include <algorithm>
#include <numeric>

#include "random/saddle.hpp"
#include "runtime/parallel.hpp"
#include "urns/counts.hpp"
#include "urns/memo.hpp"

namespace fewbits::urns {
namespace {

// Given their total, the colours' draws are independent negative binomials, or binomials if balls
// are taken away. Their common chance is chosen so that the total's mean is `steps`.
class Factors {
 public:
  Factors(int64_t total, int64_t added, int64_t steps)
      : total_(total), added_(added), steps_(steps), log_whole_(log_factor(total, steps)) {}

  // ln of the chance that a colour which starts at `count` is drawn `draws` times.
  [[nodiscard]] double log_factor(int64_t count, int64_t draws) const {
    if (count == 0) return draws == 0 ? 0 : -infinity;
    const double lot = std::abs(real(added_));
    const int64_t change = added_ * draws;
    // In lots of `added` balls: the trials, and those of them that fail.
    const double trials = real(std::max(count, count + change)) / lot;
    const double failures = real(std::min(count, count + change)) / lot;
    const int64_t final_total = total_ + added_ * steps_;
    const double most = real(std::max(total_, final_total));
    const double success = real(steps_) * lot / most;
    const double failure = real(std::min(total_, final_total)) / most;
    const double excess = real(int128_t{draws} * total_ - int128_t{count} * steps_) / most;
    const double binomial = random::log_binomial_peak(real(draws), failures) -
                            random::deviance(real(draws), trials * success, excess) -
                            random::deviance(failures, trials * failure, -excess);
    return added_ > 0 ? binomial + std::log(failures / trials) : binomial;
  }

  [[nodiscard]] double log_whole() const { return log_whole_; }

 private:
  int64_t total_;
  int64_t added_;
  int64_t steps_;
  double log_whole_;
};

// The masses of the first colour's draws, summed upward as far as they are asked for.
class RisingSums {
 public:
  explicit RisingSums(const ReinforcedDraws& urn)
      : urn_(urn),
        factors_(urn.own + urn.others, urn.added, urn.steps),
        fewest_(urn.fewest_draws()) {}

  [[nodiscard]] int64_t fewest() const { return fewest_; }

  [[nodiscard]] double mean() const {
    return real(urn_.steps) * real(urn_.own) / real(urn_.own + urn_.others);
  }

  [[nodiscard]] double log_mass(int64_t draws) const {
    return factors_.log_factor(urn_.own, draws) +
           (factors_.log_factor(urn_.others, urn_.steps - draws) - factors_.log_whole());
  }

  // P(draws <= last).
  double up_to(int64_t last) {
    if (first_ < 0) first_ = first_that_matters();
    if (last < first_) return 0;
    const auto index = static_cast<size_t>(last - first_);
    if (index >= sums_.size()) extend(index + 1);
    return sums_[index] / scale;
  }

 private:
  // Masses are held times this, so that none that matters is subnormal.
  static constexpr double scale = 0x1p200;
  static constexpr double log_negligible = -770;
  // Each mass follows from the last, but for these, which keep roundings from piling up.
  static constexpr size_t between_anchors = 128;

  // If any mass is negligible, they rise to a single peak, which is next to the mean.
  [[nodiscard]] int64_t first_that_matters() const {
    int64_t low = fewest_;
    if (log_mass(low) > log_negligible) return low;
    for (int64_t high = std::min(static_cast<int64_t>(mean()), urn_.steps); low < high;) {
      const int64_t middle = std::midpoint(low, high);
      if (log_mass(middle) > log_negligible) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  void extend(size_t count) {
    const ReinforcedDraws urn = urn_;
    size_t i = sums_.size();
    double mass = mass_;
    double sum = i == 0 ? 0 : sums_.back();
    sums_.resize(count);
    for (; i < count; ++i) {
      const int64_t k = first_ + static_cast<int64_t>(i);
      if (i % between_anchors == 0) {
        const double root = std::exp(log_mass(k) / 2);
        mass = root * scale * root;
      } else {
        mass *= urn.ratio_to_next(k - 1);
      }
      sums_[i] = sum += mass;
    }
    mass_ = mass;
  }

  ReinforcedDraws urn_;
  Factors factors_;
  int64_t fewest_;
  int64_t first_ = -1;
  double mass_ = 0;
  std::vector<double> sums_;
};

// A position is a number of draws of whichever colour leaves the first one's count higher.
class Reinforced final : public Law {
 public:
  explicit Reinforced(const ReinforcedDraws& urn)
      : steps_(urn.steps),
        stride_(std::abs(urn.added)),
        origin_(urn.own + std::min<int64_t>(urn.added * urn.steps, 0)),
        lower_(urn.added > 0 ? urn : swapped(urn)),
        upper_(urn.added > 0 ? swapped(urn) : urn) {}

  Range range() override { return {real(lower_.fewest()), real(last())}; }

  double mass_at(double position) override {
    // Past 2^53 several counts may round to one value.
    double mass = 0;
    for (auto draws = static_cast<int64_t>(position);
         draws >= lower_.fewest() && value_of(real(draws)) == value_of(position); --draws) {
      mass += std::exp(lower_.log_mass(draws));
    }
    return mass;
  }

  Tails tails_at(double position) override {
    const auto draws = static_cast<int64_t>(position);
    return from_likely_smaller(
        position >= lower_.mean(), [&] { return lower_.up_to(draws); },
        [&] { return upper_.up_to(steps_ - draws - 1); });
  }

  double guess(double /*log_cdf*/) override { return lower_.mean(); }

  [[nodiscard]] double value_of(double position) const override {
    return real(origin_ + stride_ * static_cast<int64_t>(position));
  }

  [[nodiscard]] double position_of(double x) const override {
    const double estimate = std::floor((x - real(origin_)) / real(stride_));
    // Past 2^53 the values are rounded.
    double position = std::clamp(estimate, real(lower_.fewest()), real(last()));
    while (value_of(position) > x) --position;
    while (position < real(last()) && value_of(position + 1) <= x) ++position;
    return position;
  }

  [[nodiscard]] bool is_slow() const override { return steps_ > 1000; }

 private:
  static ReinforcedDraws swapped(const ReinforcedDraws& urn) {
    return {urn.others, urn.own, urn.added, urn.steps};
  }

  [[nodiscard]] int64_t last() const { return steps_ - upper_.fewest(); }

  int64_t steps_;
  int64_t stride_;
  int64_t origin_;
  RisingSums lower_;
  RisingSums upper_;
};

}  // namespace

void reinforced_masses(std::span<const int64_t> start, int64_t added, int64_t steps,
                       std::span<const int64_t> counts, double* results) {
  const size_t colours = start.size();
  const size_t rows = counts.size() / colours;
  const int64_t total = std::reduce(start.begin(), start.end());
  const Factors factors(total, added, steps);
  for_each_polled(rows, real(colours), [&](size_t row) {
    const auto own = counts.subspan(row * colours, colours);
    const bool adds_up = sum_of(own) == total + added * steps;
    results[row] = adds_up ? -factors.log_whole() : -infinity;
  });
  for (size_t colour = 0; colour < colours; ++colour) {
    const int64_t first = start[colour];
    const auto log_chance = [&](int64_t count) {
      if (count < 0) return -infinity;
      const auto [draws, rest] = std::div(count - first, added);
      return rest != 0 || draws < 0 || draws > steps ? -infinity : factors.log_factor(first, draws);
    };
    for_each_memoised(
        rows, [=](size_t row) { return counts[row * colours + colour]; }, log_chance,
        [=](size_t row, double logarithm) { results[row] += logarithm; });
  }
  for_each_polled(rows, 20,
                  [&](size_t row) { results[row] = std::min(std::exp(results[row]), 1.0); });
}

LawPointer reinforced_law(const ReinforcedDraws& urn) { return std::make_unique<Reinforced>(urn); }

}  // namespace fewbits::urns
