#include "random/samplers.hpp"

#include <algorithm>
#include <numbers>
#include <stdexcept>

#include "random/saddle.hpp"

namespace fewbits::random {
namespace {

// Below this mean, counting waiting times is cheap, and the hats of rejection do not hold.
constexpr double least_rejection_mean = 10;
// Up to this many steps, a product of ratios is cheaper than logarithms.
constexpr int64_t longest_product = 24;
constexpr int64_t most_single_draws = 24;
constexpr double int64_end = 0x1p63;

// log(1 + x) less the first `Terms` terms of its series, which would cancel it for small x.
template <int Terms>
double log_remainder(double x) {
  const auto series = [x](int first, int last) {
    double sum = 0;
    for (int power = last; power >= first; --power) sum = 1.0 / power - x * sum;
    for (int power = 1; power < first; ++power) sum *= -x;
    return x * sum;
  };
  return std::abs(x) > 0x1p-6 ? std::log1p(x) - series(1, Terms) : series(Terms + 1, Terms + 9);
}

// Hörmann's transformed rejection. A uniform u on (-1/2, 1/2) proposes the count
// floor((2a / (1/2 - |u|) + b) u + mean + shift).
struct Hat {
  double a;
  double b;
  double shift;
  double squeeze;  // Central proposals are accepted with at least this chance.
};

// `accepts(count, count - mean, height)` compares the mass with a height under the hat. Counts are
// kept as offsets from the mean, so that their last digits are random past 2^53 too.
template <class Accepts>
int64_t reject_under(Stream& stream, const Hat& hat, double mean, const Accepts& accepts) {
  const auto centre = static_cast<int64_t>(mean);
  const double fraction = mean - real(centre);
  while (true) {
    const double u = stream.uniform() - 0.5;
    const double v = stream.uniform();
    const double margin = 0.5 - std::abs(u);
    const double offset = std::floor((2 * hat.a / margin + hat.b) * u + fraction + hat.shift);
    if (margin >= 0.07 && v <= hat.squeeze) return centre + static_cast<int64_t>(offset);
    if (offset < -mean || offset + mean >= int64_end) continue;
    const int64_t count = centre + static_cast<int64_t>(offset);
    if (accepts(count, offset - fraction, v / (hat.a / (margin * margin) + hat.b))) return count;
  }
}

int64_t binomial_by_waiting(Stream& stream, int64_t trials, double chance) {
  const double mean_wait = -1 / std::log1p(-chance);
  for (int64_t successes = 0;; ++successes) {
    const double failures = stream.exponential() * mean_wait;
    if (!(failures < real(trials))) return successes;
    trials -= static_cast<int64_t>(failures) + 1;
  }
}

// For a chance of at most 1/2.
int64_t unlikely_binomial(Stream& stream, int64_t trials, double chance) {
  if (trials == 0 || chance <= 0) return 0;
  const double mean = real(trials) * chance;
  if (mean < least_rejection_mean) return binomial_by_waiting(stream, trials, chance);
  const double deviation = std::sqrt(mean * (1 - chance));
  const double b = 1.15 + 2.53 * deviation;
  const Hat hat{-0.0873 + 0.0248 * b + 0.01 * chance, b, 0.5, 0.92 - 4.2 / b};
  return reject_under(stream, hat, mean, [&](int64_t count, double excess, double height) {
    if (count > trials) return false;
    // The hat is scaled to the mass at the mode.
    height *= (2.83 + 5.1 / b) * deviation;
    const auto mode = static_cast<int64_t>(mean + chance);
    if (std::abs(count - mode) <= longest_product && mean < 1e9) {
      double upper = 1;
      double lower = 1;
      for (int64_t k = std::min(count, mode); k < std::max(count, mode); ++k) {
        upper *= real(trials - k) * chance;
        lower *= real(k + 1) * (1 - chance);
      }
      return count > mode ? height * lower <= upper : height * upper <= lower;
    }
    const auto log_mass = [&](int64_t k, double above) {
      return log_poisson(real(k), mean, above) +
             log_poisson(real(trials - k), real(trials) - mean, -above);
    };
    return std::log(height) <= log_mass(count, excess) - log_mass(mode, real(mode) - mean);
  });
}

double bell(double x) { return std::exp(-x * x / 2); }

// Layers of equal area that cover the bell. The lowest one's overhang stands for the tail.
struct Ziggurat {
  static constexpr size_t layers = 256;
  // The value for which the top layer ends at the bell's peak.
  static constexpr double tail_start = 3.6541528853610088;

  Ziggurat() noexcept {
    height[1] = bell(tail_start);
    const double tail =
        std::sqrt(std::numbers::pi / 2) * std::erfc(tail_start / std::numbers::sqrt2);
    const double area = tail_start * height[1] + tail;
    width[0] = area / height[1];
    width[1] = tail_start;
    for (size_t layer = 2; layer < layers; ++layer) {
      height[layer] = height[layer - 1] + area / width[layer - 1];
      width[layer] = std::sqrt(-2 * std::log(height[layer]));
    }
    height[layers] = 1;
  }

  double width[layers + 1]{};
  double height[layers + 1]{};
};

const Ziggurat ziggurat;

double normal_tail(Stream& stream) {
  while (true) {
    const double excess = stream.exponential() / Ziggurat::tail_start;
    if (excess * excess < 2 * stream.exponential()) return Ziggurat::tail_start + excess;
  }
}

// For a point past the next layer's width.
[[gnu::noinline]] double normal_edge(Stream& stream, size_t layer, double x) {
  if (layer == 0) return std::copysign(normal_tail(stream), x);
  const double bottom = ziggurat.height[layer];
  const double height = bottom + stream.uniform() * (ziggurat.height[layer + 1] - bottom);
  return height < bell(x) ? x : normal(stream);
}

// Marsaglia and Tsang's ziggurat. The layer and the position take separate bits of one word.
FEWBITS_INLINE double draw_normal(Stream& stream) {
  const uint64_t word = stream.bits();
  const size_t layer = word % Ziggurat::layers;
  const double x = real(static_cast<int64_t>(word) >> 10 | 1) * 0x1p-53 * ziggurat.width[layer];
  if (std::abs(x) < ziggurat.width[layer + 1]) [[likely]] {
    return x;
  }
  // Only the copy's address escapes, so a loop can keep its stream in registers.
  Stream copy = stream;
  const double draw = normal_edge(copy, layer, x);
  stream = copy;
  return draw;
}

}  // namespace

void throw_overflow() {
  throw std::range_error("a simulated count is past 2**63 - 1, the most that int64 holds");
}

double exponential_tail(uint64_t word, StreamBlock& streams, size_t lane) {
  Stream stream(streams, lane);
  const double value = stream.exponential_tail(word);
  stream.save(streams, lane);
  return value;
}

double normal(Stream& stream) { return draw_normal(stream); }

void normals(Stream& stream, std::span<double> draws) {
  Stream local = stream;
  for (double& draw : draws) draw = draw_normal(local);
  stream = local;
}

// Marsaglia and Tsang's rejection, with its test rearranged to survive huge shapes.
double gamma(Stream& stream, double shape) {
  if (shape == 1) return stream.exponential();
  if (shape < 1) return shape > 0 ? std::exp(log_of_gamma(stream, shape)) : 0;
  const double centre = shape - 1.0 / 3;
  const double scale = 1 / std::sqrt(9 * centre);
  while (true) {
    const double z = draw_normal(stream);
    const double x = scale * z;
    if (x <= -1) continue;
    const double u = stream.uniform();
    if (u < 1 - 0.0331 * (z * z) * (z * z) || std::log(u) < 3 * centre * log_remainder<3>(x)) {
      return centre * (1 + x) * (1 + x) * (1 + x);
    }
  }
}

double log_of_gamma(Stream& stream, double shape) {
  if (shape >= 1) return std::log(gamma(stream, shape));
  const double larger = std::log(gamma(stream, shape + 1));
  return larger - stream.exponential() / shape;
}

int64_t geometric(Stream& stream, double chance) {
  if (chance >= 1) return 1;
  const double mean_wait = -1 / std::log1p(-chance);
  // A long wait's last digits would be lost to rounding. They are independent of the rest.
  const int64_t unit = mean_wait > 0x1p32 ? int64_t{1} << 31 : 1;
  const double units = stream.exponential() * mean_wait / real(unit);
  if (!(units < int64_end / real(unit))) throw_overflow();
  int64_t rest = 0;
  if (unit > 1) {
    do {
      rest = static_cast<int64_t>(stream.below(static_cast<uint64_t>(unit)));
    } while (stream.exponential() * mean_wait < real(rest));
  }
  return checked_sum(static_cast<int64_t>(units) * unit + rest, 1);
}

int64_t poisson(Stream& stream, double mean) {
  if (mean < least_rejection_mean) {
    int64_t count = 0;
    while ((mean -= stream.exponential()) > 0) ++count;
    return count;
  }
  // The margin is 22 standard deviations.
  if (!(mean < int64_end - 0x1p36)) throw_overflow();
  const double b = 0.931 + 2.53 * std::sqrt(mean);
  // With the usual constants the hat dips 0.6% under the mass near a mean of 14, and the squeeze
  // rises as far above it near 28. The two factors make room.
  const Hat hat{-0.059 + 0.02483 * b, b, 0.43, 0.98 * (0.9277 - 3.6224 / (b - 2))};
  return reject_under(stream, hat, mean, [&](int64_t count, double excess, double height) {
    height *= 1.01 * (1.1239 + 1.1328 / (b - 3.4));
    return std::log(height) <= log_poisson(real(count), mean, excess);
  });
}

int64_t binomial(Stream& stream, int64_t trials, double chance) {
  if (chance <= 0.5) return unlikely_binomial(stream, trials, chance);
  return trials - unlikely_binomial(stream, trials, 1 - chance);
}

int64_t binomial_by_odds(Stream& stream, int64_t trials, double success, double failure) {
  const int64_t fewer =
      unlikely_binomial(stream, trials, std::min(success, failure) / (success + failure));
  return success <= failure ? fewer : trials - fewer;
}

// Items kept independently are a uniform sample of about the right size. What remains is to add or
// drop about the square root of that size.
int64_t hypergeometric(Stream& stream, int64_t good, int64_t bad, int64_t draws) {
  const int64_t total = good + bad;
  if (draws > total - draws) return good - hypergeometric(stream, good, bad, total - draws);
  if (good > bad) return draws - hypergeometric(stream, bad, good, draws);
  if (draws > good) return hypergeometric(stream, draws, total - draws, good);
  if (draws <= most_single_draws) {
    int64_t found = 0;
    for (int64_t left = total; left > total - draws; --left) {
      found += static_cast<int64_t>(stream.below(static_cast<uint64_t>(left))) < good - found;
    }
    return found;
  }
  const double chance = real(draws) / real(total);
  const int64_t kept_good = binomial(stream, good, chance);
  const int64_t kept_bad = binomial(stream, bad, chance);
  const int64_t missing = draws - kept_good - kept_bad;
  if (missing < 0) return hypergeometric(stream, kept_good, kept_bad, draws);
  return kept_good + hypergeometric(stream, good - kept_good, bad - kept_bad, missing);
}

}  // namespace fewbits::random
