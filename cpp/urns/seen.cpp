#include "urns/seen.hpp"

#include <algorithm>

#include "random/saddle.hpp"
#include "runtime/parallel.hpp"
#include "urns/cauchy.hpp"

namespace fewbits::urns {
namespace {

using random::deviance;
using random::log_binomial_peak;
using random::stirling_error;

constexpr double cycles_per_mass = 1e4;

// Stirling's numbers of the second kind: the ways to part t draws into k sets.
auto count_partitions() {
  std::array<std::array<Precise, most_counted_draws + 1>, most_counted_draws + 1> ways{};
  ways[0][0] = {1};
  for (size_t t = 1; t < ways.size(); ++t) {
    for (size_t k = 1; k <= t; ++k)
      ways[t][k] = ways[t - 1][k] * Precise{real(k)} + ways[t - 1][k - 1];
  }
  return ways;
}

// The power comes in two halves, since it may underflow where the product does not.
Precise times_power(Precise factor, Precise base, size_t exponent) {
  if (exponent % 2 != 0) factor = factor * base;
  Precise half{1};
  for (exponent /= 2; exponent > 0; exponent /= 2, base = base * base) {
    if (exponent % 2 != 0) half = half * base;
  }
  return factor * half * half;
}

double leading_bits(double x) {
  const double scaled = x * (0x1p27 + 1);
  return scaled - (scaled - x);
}

// The rho at which a Poisson count that is not zero has mean t / k. Any rho nearby serves, and this
// one has exact products.
double saddle_point(double t, double k) {
  const double excess = (t - k) / k;
  if (excess < 1e-5) return leading_bits(2 * excess * (1 - excess / 3));
  double rho = std::min(2 * excess, 1 + excess);
  for (int step = 0; step < 5; ++step) {
    const double mean = rho / -std::expm1(-rho);
    rho -= (mean - 1 - excess) * rho / (mean * (1 + rho - mean));
  }
  return leading_bits(rho);
}

// Choose the k types, keep every draw among them, and miss none.
double log_covered_mass(double d, double t, double k, double any_missing) {
  const double log_share = 2 * k < d ? std::log(k / d) : std::log1p((k - d) / d);
  const double log_rest = 2 * k < d ? std::log1p(-k / d) : std::log(std::max(d - k, 1.0) / d);
  const double chosen = log_binomial_peak(k, d - k) - (d - k) * log_rest + (t - k) * log_share;
  return chosen + std::log1p(-any_missing);
}

// Give each type Poisson(rho) draws. Then K is binomial, and we condition on their total.
double log_dense_mass(double types, double t, double k) {
  const double rho = saddle_point(t, k);
  // Far more types than would make k typical only rescale the answer, and would cost digits here.
  const double d = types > 2 * t / rho ? std::ceil(t / rho) + 1 : types;
  const double rescaling =
      d == types ? 0
                 : log_no_repeat(types, k) - log_no_repeat(d, k) + (t - k) * std::log(d / types);
  const double hit = -std::expm1(-rho);
  const double miss = std::exp(-rho);
  const double surplus = miss < 0.5 ? d * miss - (d - k) : k - d * hit;
  const double binomial = log_binomial_peak(k, d - k) - deviance(k, d * hit, surplus) -
                          deviance(d - k, d * miss, -surplus);
  const double given_seen = log_circle_average(t * (1 + rho - t / k), [&](double theta) {
    const Complex shift = rho * turn(theta);
    return k * (shift + log1p_of(-(miss / hit) * expm1_of(-shift))) - Complex(0, t * theta);
  });
  const double d_high = leading_bits(d);
  const double total = random::log_poisson(t, d * rho, t - d_high * rho - (d - d_high) * rho);
  return binomial + given_seen - total + rescaling;
}

// ln((exp(z) - 1) / z) - z / 2.
template <class Number>
Number log_sinhc(Number z) {
  Number sum = 0;
  for (const double coefficient : {-691.0 / 15692092416000, 1.0 / 479001600, -1.0 / 9676800,
                                   1.0 / 181440, -1.0 / 2880, 1.0 / 24}) {
    sum = (sum + coefficient) * (z * z);
  }
  return sum;
}

// With few repeats the dense method would cancel terms of size t. Here they are of size t - k.
double log_sparse_mass(double d, double t, double k) {
  const double repeats = t - k;
  if (repeats == 0) return log_no_repeat(d, k);
  const double rho = saddle_point(t, k);
  const double curve = log_sinhc(rho);
  const double average = log_circle_average(repeats, [&](double theta) {
    const Complex shift = rho * turn(theta);
    return k * (shift / 2.0 + (log_sinhc(rho + shift) - curve)) - Complex(0, repeats * theta);
  });
  const double factorials = log_no_repeat(d, k) + log_no_repeat(t, repeats);
  return factorials + (repeats * std::log(t / (d * rho)) + k * (rho / 2 + curve)) + average;
}

double log_never_drawn(double types, double draws) { return draws * std::log1p(-1 / types); }

}  // namespace

double seen_mean(double types, double draws) {
  return types * -std::expm1(log_never_drawn(types, draws));
}

Moments seen_moments(double types, double draws) {
  const double log_unseen = log_never_drawn(types, draws);
  const double hit = -std::expm1(log_unseen);
  const double unseen = std::exp(log_unseen);
  const double odds = 1 / (types - 1);
  if (draws * odds > 1) {
    const double pairs = std::expm1(draws * std::log1p(-odds * odds)) * (types - 1);
    return {types * hit, types * unseen * (hit + unseen * pairs)};
  }
  // The two parts of that variance, as binomial series, without their first terms, which cancel.
  Sum series;
  double term = types * odds * draws;
  double power = -1;
  for (int k = 2; term > 0x1p-56 * series.value(); ++k) {
    term *= (draws - k + 1) * odds / k;
    power *= -odds;
    series += term * (1 + power);
  }
  return {types * hit, std::exp(2 * log_unseen) * series.value()};
}

double seen_mass(double types, double draws, double seen) {
  if (Exclusion among_seen(static_cast<int64_t>(seen), 1); among_seen.applies(draws)) {
    return std::exp(log_covered_mass(types, draws, seen, among_seen.any_missing(draws)));
  }
  poll(cycles_per_mass);
  const bool is_sparse = draws - seen <= std::min(5 * std::sqrt(draws), draws / 10);
  return std::exp((is_sparse ? log_sparse_mass : log_dense_mass)(types, draws, seen));
}

Tails counted_seen_tails(Precise types, size_t draws, size_t seen) {
  static const auto partitions = count_partitions();
  const Precise share = types.inverse();
  const auto most = static_cast<size_t>(std::min(real(draws), types.high));
  // P(K = k) is the partitions, times the chance that k draws differ, times share^(draws - k).
  Precise all_differ{1};
  const auto sum = [&](size_t first, size_t last) {
    Precise total;
    for (size_t k = first; k <= last; ++k) {
      all_differ = all_differ * ((types + Precise{1 - real(k)}) * share);
      total = total * share + partitions[draws][k] * all_differ;
    }
    return times_power(total, share, draws - last).high;
  };
  const double below = sum(1, seen);
  return {below, sum(seen + 1, most)};
}

Tails summed_seen_tails(double types, double draws, double seen) {
  const auto [mean, variance] = seen_moments(types, draws);
  const bool is_lower = seen + 0.5 < mean;
  const double most = std::min(types, draws);
  const auto reach = static_cast<int>(10 * std::sqrt(variance) + 25);
  Sum sum;
  for (int offset = 0; offset <= reach; ++offset) {
    const double k = is_lower ? seen - offset : seen + 1 + offset;
    if (k < 1 || k > most) break;
    const double mass = seen_mass(types, draws, k);
    sum += mass;
    if (mass <= 0x1p-70 * sum.value()) break;
  }
  return is_lower ? Tails{sum.value(), 1 - sum.value()} : Tails{1 - sum.value(), sum.value()};
}

double log_no_repeat(double types, double draws) {
  const double left = types - draws;
  if (left <= 0) return -random::log_poisson_peak(types) - draws;
  // The ratio of two Poisson masses, with the nearly equal square roots divided out.
  const double root = (draws < left ? std::log1p(-draws / types) : std::log(left / types)) / 2;
  return stirling_error(types) - stirling_error(left) - root - deviance(left, types, -draws);
}

Exclusion::Exclusion(int64_t types, int64_t group)
    : types_(real(types)), group_(real(group)), spare_(real(types - group)) {
  add_term();
}

double Exclusion::any_missing(double rounds) { return alternating_sum(rounds, false); }

double Exclusion::next_completes(double rounds) { return alternating_sum(rounds, true); }

double Exclusion::rounds_to_miss(double missing) const {
  return (std::log(missing) - terms_[0].log_sets) / terms_[0].log_avoided;
}

void Exclusion::add_term() {
  const double left = types_ - real(count_);
  const Term last = count_ == 0 ? Term{} : terms_[count_ - 1];
  const double hit = group_ / left;
  const double log_miss = hit < 0.5 ? std::log1p(-hit) : std::log((spare_ - real(count_)) / left);
  terms_[count_] = {last.log_sets + std::log(left / real(count_ + 1)), last.log_avoided + log_miss,
                    last.hit + (1 - last.hit) * hit};
  ++count_;
}

double Exclusion::alternating_sum(double rounds, bool is_hit_next) {
  double sum = 0;
  for (size_t i = 0; i < terms_.size() && real(i) < spare_; ++i) {
    if (i == count_) add_term();
    const double term = std::exp(log_term(i, rounds)) * (is_hit_next ? terms_[i].hit : 1);
    sum += i % 2 == 0 ? term : -term;
    if (term <= 0x1p-56 * sum) break;
  }
  return sum;
}

}  // namespace fewbits::urns
