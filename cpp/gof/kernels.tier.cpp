#include "gof/kernels.hpp"

#include "random/splitmix.hpp"
#include "random/vector_stream.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// Vectors whose long chains of arithmetic are interleaved.
constexpr size_t strands = 4;
constexpr size_t bundle = strands * word_lanes;
static_assert(Binomials::capacity % bundle == 0);

void assign(const uint64_t* ids, size_t count, uint64_t key, uint64_t groups, uint64_t* assigned) {
  const auto group_of = [=](Words word) FEWBITS_LAMBDA {
    return multiply_unsigned(word >> 32, broadcast(groups)) >> 32;
  };
  const size_t whole = count - count % word_lanes;
  // Two short loops overlap better than one long one. The caller's next block follows this one.
  for (size_t i = 0; i < whole; i += word_lanes) {
    __builtin_prefetch(ids + i + count);
    store(assigned + i, random::begin_mix(load<Words>(ids + i) ^ key));
  }
  for (size_t i = 0; i < whole; i += word_lanes) {
    store(assigned + i, group_of(random::finish_mix(load<Words>(assigned + i))));
  }
  for (size_t i = whole; i < count; ++i) {
    assigned[i] = (random::mix(load<uint64_t>(ids + i) ^ key) >> 32) * groups >> 32;
  }
}

template <class T>
size_t randomise(uint8_t* reports, size_t count, const uint8_t* noise, uint32_t cut, uint32_t mask,
                 uint32_t* ties) {
  using V = Lanes<T>;
  const size_t size = count * sizeof(T);
  size_t tied = 0;
  for (size_t offset = 0; offset < size; offset += vector_size) {
    const V coins = load_clipped<V>(noise, offset, size);
    const V substitutes = load_clipped<V>(noise + size, offset, size) & static_cast<T>(mask);
    const V truths = load_clipped<V>(reports, offset, size);
    store_clipped(reports, offset, size, coins > static_cast<T>(cut) ? substitutes : truths);
    uint64_t places = bytes_to_bits(Words(V(coins == static_cast<T>(cut)) & 1));
    for (places &= low_bits(size - offset); places != 0; places &= places - 1) {
      ties[tied++] = static_cast<uint32_t>((offset + __builtin_ctzll(places)) / sizeof(T));
    }
  }
  return tied;
}

// The compiler's vectors have no square root. Newton's steps double the digits of a guess.
FEWBITS_INLINE Reals inverse_root(Reals x) {
  auto root = Reals(0x5fe6eb50c7b537a9U - (Words(x) >> 1));
  const Reals half = 0.5 * x;
  FEWBITS_UNROLL
  for (int step = 0; step < 4; ++step) root = 1.5 * root - (half * root) * (root * root);
  return root;
}

// For magnitudes below 2^51.
FEWBITS_INLINE Reals rounded_down(Reals x) {
  const Reals nearest = (x + 0x1.8p52) - 0x1.8p52;
  return nearest > x ? nearest - 1 : nearest;
}

FEWBITS_INLINE Reals magnitude(Reals x) { return Reals(Words(x) & low_bits(63)); }

// Hörmann's hat over the masses.
FEWBITS_INLINE void draw_under_hat(Binomials& batch, size_t i, Reals deviation) {
  const auto chance = load<Reals>(batch.chance + i);
  const Reals mean = load<Reals>(batch.trials + i) * chance;
  const Reals b = 1.15 + 2.53 * deviation;
  const Reals a = (0.01 * chance - 0.0873) + 0.0248 * b;
  const Reals u = to_unit(load<Words>(batch.position_bits + i)) - 0.5;
  const Reals v = to_unit(load<Words>(batch.height_bits + i));
  const Reals margin = 0.5 - magnitude(u);
  const Reals square = margin * margin;
  store(batch.successes + i, rounded_down((2 * a / margin + b) * u + (mean + 0.5)));
  store(batch.height + i, (v * square) * ((2.83 * b + 5.1) * deviation) / (b * (a + b * square)));
}

// With A = (n + 1) p and B = (n + 1)(1 - p), mass k over mass k - 1 is (1 - t/B) / (1 + t/A) at
// t = k - A. Two terms of its logarithm's series are summed from the mode, and the rest is bounded.
FEWBITS_INLINE void settle(Binomials& batch, size_t i, Reals log_height) {
  const auto trials = load<Reals>(batch.trials + i);
  const auto chance = load<Reals>(batch.chance + i);
  const auto successes = load<Reals>(batch.successes + i);
  const Reals centre = trials * chance + chance;
  const Reals variance = centre * (1 - chance);
  const Reals precision = 1 / variance;
  const Reals mode = rounded_down(centre);

  // The bound holds within this reach. Beyond it, the mass is less than at its end.
  const Reals reach = rounded_down(0.5 * variance);
  const Reals distance = magnitude(successes - mode);
  const auto is_near = distance <= reach;
  const Reals span = is_near ? distance : reach;
  const Reals steps = successes < mode ? -span : span;

  const Reals middle = (mode - centre + 0.5) + 0.5 * steps;
  const Reals mean_square = middle * middle + (steps * steps - 1) * (1.0 / 12);
  const Reals log_mass = (steps * precision) * ((0.5 - chance) * precision * mean_square - middle);
  const Reals pairs = span * (span + 1) * precision;
  const Reals slack = (pairs * pairs) * (precision * (1.0 / 6));

  const Reals excess = log_height - log_mass;
  const auto is_over = (successes < 0) | (successes > trials) | (excess > slack);
  const auto is_under = is_near & (excess < -slack);
  const Reals height = is_under ? Reals{} + Binomials::accepted : load<Reals>(batch.height + i);
  store(batch.height + i, is_over ? Reals{} + Binomials::rejected : height);
}

// Short loops let the processor overlap their long chains of arithmetic.
void propose(Binomials& batch, size_t count) {
  double carried[Binomials::capacity];
  for (size_t i = 0; i < count; i += word_lanes) {
    const auto chance = load<Reals>(batch.chance + i);
    const Reals variance = load<Reals>(batch.trials + i) * chance * (1 - chance);
    store(carried + i, variance * inverse_root(variance));
  }
  for (size_t i = 0; i < count; i += word_lanes) draw_under_hat(batch, i, load<Reals>(carried + i));
  for (size_t i = 0; i < count; i += word_lanes) {
    store(carried + i, logarithm(load<Reals>(batch.height + i)));
  }
  for (size_t i = 0; i < count; i += word_lanes) settle(batch, i, load<Reals>(carried + i));
}

template <class V>
FEWBITS_INLINE bool any(V truths) {
  return bytes_to_bits(Words(truths) & 1) != 0;
}

// The chance of no success, by repeated squaring.
FEWBITS_INLINE void first_masses(const Reals (&trials)[strands], const double* chances,
                                 Reals (&masses)[strands]) {
  Reals squares[strands];
  Words digits[strands];
  Words all_digits{};
  FEWBITS_UNROLL
  for (size_t j = 0; j < strands; ++j) {
    masses[j] = Reals{} + 1;
    squares[j] = 1 - load<Reals>(chances + j * word_lanes);
    all_digits |= digits[j] = Words(trials[j] + 0x1p52) & low_bits(52);
  }
  for (Words place = Words{} + 1; any(all_digits != 0); all_digits >>= 1, place += place) {
    FEWBITS_UNROLL
    for (size_t j = 0; j < strands; ++j) {
      masses[j] = (digits[j] & place) == 0 ? masses[j] : masses[j] * squares[j];
      squares[j] *= squares[j];
    }
  }
}

void invert(Binomials& batch, size_t count) {
  // Far past any small mean. It ends the search if rounding leaves the masses short of 1.
  constexpr size_t most_successes = 128;
  // Spare lanes must not prolong the loops.
  for (size_t i = count; i % bundle != 0; ++i) batch.trials[i] = batch.chance[i] = 0;
  for (size_t first = 0; first < count; first += bundle) {
    Reals trials[strands];
    Reals masses[strands];
    Reals odds[strands];
    Reals rests[strands];
    Words successes[strands]{};
    FEWBITS_UNROLL
    for (size_t j = 0; j < strands; ++j) {
      const size_t i = first + j * word_lanes;
      const auto chance = load<Reals>(batch.chance + i);
      trials[j] = load<Reals>(batch.trials + i);
      odds[j] = chance / (1 - chance);
      rests[j] = to_unit(load<Words>(batch.position_bits + i));
    }
    first_masses(trials, batch.chance + first, masses);
    double step = 0;
    for (size_t left = most_successes; left > 0; --left, ++step) {
      Words open{};
      FEWBITS_UNROLL
      for (size_t j = 0; j < strands; ++j) {
        rests[j] -= masses[j];
        const auto is_open = Words(rests[j] > 0);
        successes[j] -= is_open;
        open |= is_open;
        masses[j] *= (trials[j] - step) * (odds[j] * (1 / (step + 1)));
      }
      if (!any(open)) break;
    }
    FEWBITS_UNROLL
    for (size_t j = 0; j < strands; ++j) {
      const Reals found = Reals(successes[j] | Words(Reals{} + 0x1p52)) - 0x1p52;
      store(batch.successes + first + j * word_lanes, found < trials[j] ? found : trials[j]);
    }
  }
}

template <class V>
FEWBITS_INLINE void butterfly(double* low, double* high) {
  const auto first = load<V>(low);
  const auto second = load<V>(high);
  store(low, first + second);
  store(high, first - second);
}

void transform(double* values, size_t rows, size_t columns) {
  const size_t size = rows * columns;
  for (size_t half = columns; half < size; half *= 2) {
    for (double* low = values; low < values + size; low += 2 * half) {
      size_t i = 0;
      for (; i + word_lanes <= half; i += word_lanes) butterfly<Reals>(low + i, low + half + i);
      for (; i < half; ++i) butterfly<double>(low + i, low + half + i);
    }
  }
}

size_t agreements(const uint16_t* left, const uint16_t* right, size_t count) {
  size_t total = 0;
  // Runs are short enough for 16-bit sums, which the compiler keeps in vectors.
  constexpr size_t run = size_t{1} << 15;
  for (size_t first = 0; first < count; first += run) {
    const size_t end = smaller(count, first + run);
    uint16_t sum = 0;
    for (size_t i = first; i < end; ++i) sum += left[i] == right[i];
    total += sum;
  }
  return total;
}

}  // namespace

constinit const GofKernels gof_kernels{
    assign,    {randomise<uint8_t>, randomise<uint16_t>, randomise<uint32_t>},
    propose,   invert,
    transform, agreements};

}  // namespace fewbits::FEWBITS_TIER
