// The laws of equally likely types: collectors, occupancy and birthday.
#include <algorithm>
#include <map>
#include <numbers>
#include <optional>

#include "random/saddle.hpp"
#include "urns/chain.hpp"
#include "urns/seen.hpp"

namespace fewbits::urns {
namespace {

// The most types that the distribution functions count.
constexpr double most_seen = 1e12;
// The largest standard deviation of the number seen, when its masses must be summed.
constexpr double most_spread = 5000;
// Up to this many single draws, running the chain is quicker than summing masses.
constexpr double most_chained_draws = 1024;

double narrow_spread(double types, double draws) {
  const double spread = std::sqrt(seen_moments(types, draws).variance);
  require_at_most(spread, most_spread, "cdf", "the standard deviation of the number of types seen");
  return spread;
}

// With j types seen the wait has mean 1 + y and variance y (1 + y), for y = j / (types - j).
Moments collector_moments(int64_t types, int64_t distinct) {
  constexpr int64_t summed_waits = 32;
  const auto odds = [=](int64_t seen) { return real(seen) / real(types - seen); };
  const int64_t first = std::max<int64_t>(distinct - summed_waits, 0);
  Sum mean;
  Sum variance;
  for (int64_t seen = first; seen < distinct; ++seen) {
    const double y = odds(seen);
    mean += 1 + y;
    variance += y * (1 + y);
  }
  // The earlier waits vary slowly, and Euler-Maclaurin sums them.
  const double d = real(types);
  const double y = odds(first);
  mean += d * std::log1p(y) - y / 2;
  variance += d * random::deviance(1, 1 + y, -y) - y * (1 + y) / 2;
  double growth = y;  // (1 + y)^n - 1.
  double scale = 1 / d;
  double order = 2;
  for (const double bernoulli : {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66}) {
    const double even = growth + y * (1 + growth);
    growth = even + y * (1 + even);
    mean += bernoulli * scale * (even / order);
    variance += bernoulli * scale * (growth - even / order);
    scale /= d * d;
    order += 2;
  }
  return {mean.value(), variance.value()};
}

// Short sequences round to the nearest double, so a tie with a level is exact.
class Counted : public Law {
 public:
  [[nodiscard]] double slack() const override { return 0; }
};

class Collector final : public Counted {
 public:
  Collector(int64_t types, int64_t distinct)
      : types_(types), distinct_(distinct), d_(real(types)), all_(types, 1) {}

  Moments moments() override { return collector_moments(types_, distinct_); }

  Range range() override {
    require_at_most(real(distinct_), most_seen, "distribution", "the number of types to collect");
    return {real(distinct_), infinity};
  }

  // One type short a draw earlier, and then a new one.
  double mass_at(double draws) override {
    if (is_whole() && all_.applies(draws - 1)) return all_.next_completes(draws - 1);
    return seen_mass(d_, draws - 1, real(distinct_ - 1)) * (real(types_ - distinct_ + 1) / d_);
  }

  Tails tails_at(double draws) override {
    if (draws <= most_counted_draws) {
      const Precise types{d_, real(types_ - static_cast<int128_t>(d_))};
      const auto [short_of, enough] =
          counted_seen_tails(types, static_cast<size_t>(draws), static_cast<size_t>(distinct_ - 1));
      return {enough, short_of};
    }
    if (!is_whole()) return partial_tails(draws);
    if (all_.applies(draws)) {
      const double above = all_.any_missing(draws);
      return from_smaller(1 - above, above);
    }
    const double below = seen_mass(d_, draws, d_);
    return from_smaller(below, 1 - below);
  }

  double guess(double log_cdf) override {
    return is_whole() ? all_.rounds_to_miss(-log_cdf) : moments().mean;
  }

  [[nodiscard]] bool is_slow() const override { return !is_whole(); }

 private:
  static constexpr size_t block_draws = 128;
  static constexpr size_t most_blocks = 1024;
  using Block = std::array<Tails, block_draws>;

  [[nodiscard]] bool is_whole() const { return distinct_ == types_; }

  Tails partial_tails(double draws) {
    if (draws <= most_chained_draws) {
      if (!chain_) chain_.emplace(d_, static_cast<size_t>(distinct_), 1);
      return chain_->at(static_cast<size_t>(draws)).tails;
    }
    if (horizon_ == 0) {
      const double mean = moments().mean;
      narrow_spread(d_, std::floor(mean));
      // Even the last, longest wait is over by then, but for a chance that underflows.
      horizon_ = 800 * mean;
    }
    const auto spare = static_cast<size_t>(std::min(draws, horizon_) - real(distinct_));
    const size_t index = spare / block_draws;
    if (!blocks_.contains(index)) {
      if (blocks_.size() == most_blocks) blocks_.clear();
      blocks_.emplace(index, block_from(real(distinct_) + real(index * block_draws)));
    }
    return blocks_[index][spare % block_draws];
  }

  // Summed over types at the ends, and over draws between. The blocks are fixed, so that a value
  // does not depend on the others asked for with it.
  Block block_from(double first) {
    std::array<double, block_draws> masses{};
    double within = 0;
    for (size_t i = 1; i < block_draws; ++i) within += masses[i] = mass_at(first + real(i));
    const double seen = real(distinct_ - 1);
    auto [above, below] = summed_seen_tails(d_, first, seen);
    above -= within;
    if (above < 0.5) above = summed_seen_tails(d_, first + block_draws - 1, seen).below;
    Block block;
    for (size_t i = block_draws; i-- > 0; above += masses[i]) block[i].above = above;
    for (size_t i = 0; i < block_draws; ++i) {
      block[i] = from_smaller(below += masses[i], block[i].above);
    }
    return block;
  }

  int64_t types_;
  int64_t distinct_;
  double d_;
  Exclusion all_;
  std::optional<Chain> chain_;
  double horizon_ = 0;
  std::map<size_t, Block> blocks_;
};

class Groups final : public Law {
 public:
  Groups(int64_t types, int64_t distinct, int64_t group, std::function<Chances(double)> series)
      : types_(real(types)),
        distinct_(static_cast<size_t>(distinct)),
        group_(static_cast<size_t>(group)),
        is_whole_(distinct == types),
        all_(types, group),
        series_(std::move(series)) {
    // From then on, each term of inclusion and exclusion is at most half the one before.
    if (distinct_ <= most_chained_types) {
      last_chained_ = std::ceil(real(distinct) / real(group) * std::log(2 * real(distinct))) + 1;
    }
  }

  Moments moments() override {
    require_at_most(real(distinct_ - group_) * real(group_), most_transitions, "moments",
                    "(distinct - group) * group");
    return Chain::moments(types_, distinct_, group_);
  }

  Range range() override {
    if (!is_whole_) {
      require_at_most(real(distinct_), most_chained_types, "distribution",
                      "distinct, with groups,");
    }
    return {real(ceil_div(distinct_, group_)), infinity};
  }

  double mass_at(double rounds) override {
    return is_late(rounds) ? all_.next_completes(rounds - 1) : chances_at(rounds).mass;
  }

  Tails tails_at(double rounds) override {
    if (!is_late(rounds)) return chances_at(rounds).tails;
    const double above = all_.any_missing(rounds);
    return from_smaller(1 - above, above);
  }

  double guess(double log_cdf) override { return is_whole_ ? all_.rounds_to_miss(-log_cdf) : 0; }

 private:
  static constexpr size_t most_chained_types = 4096;
  static constexpr double most_transitions = 2e7;

  [[nodiscard]] bool is_late(double rounds) const {
    return is_whole_ && rounds > last_chained_ && all_.applies(rounds - 1);
  }

  Chances chances_at(double rounds) {
    if (rounds <= last_chained_) {
      if (!chain_) chain_.emplace(types_, distinct_, group_);
      return chain_->at(static_cast<size_t>(rounds));
    }
    const auto [mass, tails] = series_(rounds);
    return {mass, from_smaller(tails.below, tails.above)};
  }

  double types_;
  size_t distinct_;
  size_t group_;
  bool is_whole_;
  Exclusion all_;
  std::function<Chances(double)> series_;
  double last_chained_ = 0;
  std::optional<Chain> chain_;
};

class Occupancy final : public Counted {
 public:
  Occupancy(Precise types, double draws)
      : types_(types), draws_(draws), most_(std::min(types.high, draws)) {}

  Moments moments() override { return seen_moments(types_.high, draws_); }
  double mean() override { return seen_mean(types_.high, draws_); }

  Range range() override {
    require_at_most(most_, most_seen, "distribution", "the smaller of types and draws");
    return {1, most_};
  }

  double mass_at(double seen) override { return seen_mass(types_.high, draws_, seen); }

  Tails tails_at(double seen) override {
    if (draws_ <= most_counted_draws) {
      return counted_seen_tails(types_, static_cast<size_t>(draws_), static_cast<size_t>(seen));
    }
    if (!table_) table_ = table_law(draws_ <= most_chained_draws ? chained() : integrated());
    Tails tails{};
    cdf(*table_, std::span<const double>(&seen, 1), &tails.below);
    sf(*table_, std::span<const double>(&seen, 1), &tails.above);
    return tails;
  }

  double guess(double /*log_cdf*/) override { return moments().mean; }

  [[nodiscard]] bool is_slow() const override { return draws_ > most_counted_draws; }

 private:
  [[nodiscard]] std::vector<Atom> chained() const {
    const auto most = static_cast<size_t>(most_);
    Chain chain(types_.high, most + 1, 1);
    chain.at(static_cast<size_t>(draws_));
    std::vector<Atom> atoms;
    for (size_t seen = 1; seen <= most; ++seen)
      atoms.push_back({real(seen), chain.chance_of(seen)});
    return atoms;
  }

  // Every mass that does not underflow.
  std::vector<Atom> integrated() {
    narrow_spread(types_.high, draws_);
    const double centre = std::clamp(std::round(moments().mean), 1.0, most_);
    std::vector<Atom> atoms{{centre, mass_at(centre)}};
    const auto extend = [&](double step, double end) {
      while (atoms.back().value != end && atoms.back().mass > 0) {
        const double seen = atoms.back().value + step;
        atoms.push_back({seen, mass_at(seen)});
      }
    };
    extend(-1, 1);
    std::ranges::reverse(atoms);
    extend(1, most_);
    return atoms;
  }

  Precise types_;
  double draws_;
  double most_;
  LawPointer table_;
};

class Birthday final : public Counted {
 public:
  explicit Birthday(Precise types) : d_(types.high), types_(types), share_(types.inverse()) {}

  // Ramanujan's Q(d) is the sum of sf(t) over t >= 1, and the sum of t sf(t) is d.
  Moments moments() override {
    Sum q;
    if (d_ < least_asymptotic_types) {
      double above = 1;
      for (int draws = 1; above > 0x1p-60; ++draws) {
        q += above;
        above *= (d_ - draws) / d_;
      }
    } else {
      double theta = 0;
      for (const double coefficient :
           {8992.0 / 12629925, -16.0 / 8505, -8.0 / 2835, 4.0 / 135, 1.0 / 3}) {
        theta = theta / d_ + coefficient;
      }
      q += std::sqrt(std::numbers::pi * d_ / 2) * std::exp(random::stirling_error(d_)) - theta;
    }
    return {1 + q.value(), 2 * d_ - q.value() - q.value() * q.value()};
  }

  Range range() override { return {2, d_ + 1}; }

  double mass_at(double draws) override { return tails_at(draws - 1).above * ((draws - 1) / d_); }

  Tails tails_at(double draws) override {
    if (draws > most_listed_draws) {
      const double logarithm = log_no_repeat(d_, draws);
      return from_smaller(-std::expm1(logarithm), std::exp(logarithm));
    }
    const auto count = static_cast<size_t>(draws);
    for (; listed_ < smaller(count, most_counted_draws); ++listed_) {
      const Precise earlier{real(listed_)};
      below_ = below_ + above_ * (earlier * share_);
      above_ = above_ * ((types_ + -earlier) * share_);
      rows_[listed_] = {below_.high, above_.high};
    }
    for (; listed_ < count; ++listed_) {
      below_.high += above_.high * (real(listed_) / d_);
      above_.high *= (d_ - real(listed_)) / d_;
      rows_[listed_] = from_smaller(below_.high, above_.high);
    }
    return rows_[count - 1];
  }

  double guess(double log_cdf) override { return std::sqrt(-2 * log_complement(log_cdf) * d_) + 1; }

  [[nodiscard]] bool is_slow() const override { return false; }

 private:
  static constexpr double least_asymptotic_types = 256;
  static constexpr size_t most_listed_draws = 512;

  double d_;
  Precise types_;
  Precise share_;
  Precise below_;
  Precise above_{1};
  size_t listed_ = 0;
  std::array<Tails, most_listed_draws> rows_;
};

}  // namespace

LawPointer collector_law(int64_t types, int64_t distinct) {
  return std::make_unique<Collector>(types, distinct);
}

LawPointer group_law(int64_t types, int64_t distinct, int64_t group,
                     std::function<Chances(double)> series) {
  return std::make_unique<Groups>(types, distinct, group, std::move(series));
}

LawPointer occupancy_law(Precise types, double draws) {
  return std::make_unique<Occupancy>(types, draws);
}

LawPointer birthday_law(Precise types) { return std::make_unique<Birthday>(types); }

}  // namespace fewbits::urns
