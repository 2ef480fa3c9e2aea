#include "counter/kernels.hpp"

#include <bit>
#include <utility>

#include "counter/running_total.hpp"

namespace fewbits::counter::FEWBITS_TIER {
namespace {

constexpr int spare_bits = word_bits - coefficient_bits;

static_assert(std::endian::native == std::endian::little);
constexpr uint64_t bias = uint64_t{1} << 63;

// Words as they are, and their high halves in the low halves of lanes.
using Split = Halves<Words>;

FEWBITS_INLINE const uint8_t* high_half_of(const uint64_t* word) {
  return reinterpret_cast<const uint8_t*>(word) + sizeof(uint32_t);
}

// It reads half a word past the vector.
FEWBITS_INLINE Split load_split(const uint64_t* words) {
  return {load<Words>(words), load<Words>(high_half_of(words))};
}

FEWBITS_INLINE Split load_biased(const uint64_t* buffers) {
  const Split halves = load_split(buffers);
  return {halves.low, halves.high ^ (bias >> 32)};
}

FEWBITS_INLINE Split broadcast_split(const uint64_t* word) {
  return {broadcast(*word), broadcast(load<uint32_t>(high_half_of(word)))};
}

// addend + left * right / 2^64, to within 3.
FEWBITS_INLINE Words high_product(Split left, Split right, Words addend) {
  return (addend + multiply_unsigned(left.high, right.high)) +
         ((multiply_unsigned(left.low, right.high) >> 32) +
          (multiply_unsigned(left.high, right.low) >> 32));
}

// addend + buffers * coefficients / 2^64, to within 3, for signed buffers plus the bias. It is
// exact if either factor is 0.
FEWBITS_INLINE Words times(Split biased, Split coefficients, Words addend = Words{}) {
  return high_product(biased, coefficients, addend - (coefficients.low >> 1));
}

// As halves of words, neighbours are exchanged by a faster instruction.
template <size_t Distance = word_lanes, size_t... Half>
FEWBITS_INLINE Words sum_in_every_lane(Words words, std::index_sequence<Half...> halves) {
  words += Words(Ints{Ints(words)[Half ^ Distance]...});
  if constexpr (Distance > 2) return sum_in_every_lane<Distance / 2>(words, halves);
  return words;
}

// The new total, by a compensated sum.
template <class Real>
FEWBITS_INLINE Real accumulate(Real term, Real& total, Real& dropped) {
  dropped += add_exactly(term, total);
  return total + dropped;
}

// In words. A large state outruns the processor's own prefetching.
constexpr size_t state_ahead = 512;
constexpr size_t entries_ahead = 128;

// Takes Count vectors of coordinates, from `column` on, through all the steps. Their state is in
// rows of `width` words.
template <size_t Count>
FEWBITS_INLINE void advance_columns(const Feedback strategy, const Steps steps,
                                    const int64_t* draws, size_t column, uint64_t* state,
                                    size_t width) {
  const int sum_bits = strategy.fraction_bits - spare_bits;
  uint64_t* const totals = state + strategy.buffers * width;
  const auto fetch_ahead = [](const auto* words, size_t distance) FEWBITS_LAMBDA {
    for (size_t i = 0; i < Count * word_lanes; i += cache_line / sizeof(uint64_t)) {
      __builtin_prefetch(words + distance + i);
    }
  };
  for (size_t step = 0; step < steps.count; ++step) {
    const size_t row = strategy.rows == 1 ? 0 : steps.first + step;
    const size_t entry = step * steps.size + column;
    // The sums of `times`, with the correction for the bias made once for all the vectors.
    Words sums[Count]{};
    Words offset = broadcast(uint64_t{1} << (sum_bits - 1));
    for (size_t k = 0; k < strategy.buffers; ++k) {
      const Split readout = broadcast_split(strategy.readout + row * strategy.buffers + k);
      offset -= readout.low >> 1;
      fetch_ahead(state + k * width, state_ahead);
      FEWBITS_UNROLL
      for (size_t v = 0; v < Count; ++v) {
        sums[v] = high_product(load_biased(state + k * width + v * word_lanes), readout, sums[v]);
      }
    }

    Words noise[Count];
    Words added[Count];
    fetch_ahead(draws + entry, entries_ahead);
    FEWBITS_UNROLL
    for (size_t v = 0; v < Count; ++v) {
      noise[v] = load<Words>(draws + entry + v * word_lanes) -
                 Words(Lanes<int64_t>(sums[v] + offset) >> sum_bits);
      added[v] = noise[v] << strategy.fraction_bits;
    }
    for (size_t k = 0; k < strategy.buffers; ++k) {
      const Split decay = broadcast_split(strategy.decay + row * strategy.buffers + k);
      FEWBITS_UNROLL
      for (size_t v = 0; v < Count; ++v) {
        uint64_t* const place = state + k * width + v * word_lanes;
        store(place, (times(load_biased(place), decay) << spare_bits) + added[v]);
      }
    }

    const Reals scales = Reals{} + strategy.scales[row];
    fetch_ahead(totals, state_ahead);
    fetch_ahead(totals + width, state_ahead);
    fetch_ahead(steps.values + entry, entries_ahead);
    fetch_ahead(steps.totals + entry, entries_ahead);
    Reals terms[Count];
    FEWBITS_UNROLL
    for (size_t v = 0; v < Count; ++v) {
      terms[v] = noisy_values(load<Reals>(steps.values + entry + v * word_lanes), scales, noise[v]);
    }
    FEWBITS_UNROLL
    for (size_t v = 0; v < Count; ++v) {
      const size_t lane = v * word_lanes;
      auto total = load<Reals>(totals + lane);
      auto dropped = load<Reals>(totals + width + lane);
      store(steps.totals + entry + lane, accumulate(terms[v], total, dropped));
      store(totals + lane, total);
      store(totals + width + lane, dropped);
    }
  }
}

// The noisy values of one coordinate's earlier steps, which have yet to be added up.
struct Backlog {
  const double* terms;
  size_t count;
  double* totals;
  double total;
  double dropped;

  FEWBITS_INLINE void add(size_t step, size_t size) {
    totals[step * size] = accumulate(terms[step], total, dropped);
  }

  FEWBITS_INLINE void add_from(size_t step, size_t size) {
    for (; step < count; ++step) add(step, size);
  }
};

// One coordinate's next steps.
struct Run {
  static constexpr size_t longest = 128;
  static constexpr size_t padded = longest + cache_line / sizeof(double);

  // The buffers with their bias, less their spare bits, which are 0. Lanes past the last buffer
  // stay at 0, whatever they are given.
  alignas(cache_line) uint64_t shortened[most_buffers];
  // Side by side for the floating point, whose latency would otherwise hold up the feedback.
  alignas(cache_line) int64_t noise[padded];
  alignas(cache_line) double values[padded];
  alignas(cache_line) double scales[padded];
  alignas(cache_line) double terms[padded];

  Steps steps;  // Its arrays, and the draws, start at that coordinate.
  const int64_t* draws;
  Feedback strategy;  // Its arrays start at the first step, and can be read a vector past the last.
  size_t row_stride;
  Backlog backlog;
};

// Up to this many vectors of buffers, Count is their number and they stay in registers.
constexpr size_t most_unrolled = 24 / word_lanes;
constexpr size_t words_ahead = 256;

// The buffers are in the lanes. Each step waits for the last, so nothing between them leaves the
// vector registers, and the backlog is added up during the wait.
template <size_t Count>
void feed_back(Run& run) {
  const Feedback strategy = run.strategy;
  const Steps steps = run.steps;
  const int64_t* const draws = run.draws;
  const size_t stride = run.row_stride;
  Backlog backlog = run.backlog;
  const size_t count =
      Count <= most_unrolled ? Count : (strategy.buffers + word_lanes - 1) / word_lanes;
  const int sum_bits = strategy.fraction_bits - spare_bits;
  const Words whole = broadcast(~uint64_t{0} << sum_bits);
  const Words half{uint64_t{1} << (sum_bits - 1)};
  Words used{};
  for (size_t lane = 0; lane < word_lanes; ++lane) {
    used[lane] = lane + count * word_lanes < strategy.buffers + word_lanes ? ~uint64_t{0} : 0;
  }
  Words buffers[Count <= most_unrolled ? Count + 1 : most_buffers / word_lanes];
  for (size_t v = 0; v < count; ++v) buffers[v] = load<Words>(run.shortened + v * word_lanes);

  for (size_t i = 0, row = 0, entry = 0; i < steps.count; ++i, row += stride, entry += steps.size) {
    const size_t first = row * strategy.buffers;
    FEWBITS_UNROLL
    for (size_t k = 0; k < count * word_lanes; k += cache_line / sizeof(uint64_t)) {
      __builtin_prefetch(strategy.readout + first + stride * words_ahead + k);
      __builtin_prefetch(strategy.decay + first + stride * words_ahead + k);
    }
    const auto product = [&](size_t v, const uint64_t* coefficients, Words addend) FEWBITS_LAMBDA {
      const Split biased{buffers[v] << spare_bits, buffers[v] >> (32 - spare_bits)};
      return times(biased, load_split(coefficients + first + v * word_lanes), addend);
    };
    Words sum = count == 0 ? half : product(0, strategy.readout, half);
    FEWBITS_UNROLL
    for (size_t v = 1; v < count; ++v) sum += product(v, strategy.readout, Words{});
    sum = sum_in_every_lane(sum, std::make_index_sequence<2 * word_lanes>());

    const Words added = broadcast(static_cast<uint64_t>(draws[entry]) << sum_bits);
    FEWBITS_UNROLL
    for (size_t v = 0; v < count; ++v) {
      const Words live = v + 1 < count ? ~Words{} : used;
      buffers[v] = product(v, strategy.decay, (added & live) + (bias >> spare_bits)) -
                   (sum & (whole & live));
    }
    run.noise[i] = draws[entry] - (static_cast<int64_t>(sum[0]) >> sum_bits);
    run.values[i] = steps.values[entry];
    run.scales[i] = strategy.scales[row];
    if (i < backlog.count) backlog.add(i, steps.size);
  }
  for (size_t v = 0; v < count; ++v) store(run.shortened + v * word_lanes, buffers[v]);
  backlog.add_from(steps.count, steps.size);
  run.backlog = backlog;
}

template <size_t... Counts>
auto feed_back_for(size_t buffers, std::index_sequence<Counts...> /*counts*/) {
  static constexpr decltype(&feed_back<0>) kernels[] = {feed_back<Counts>...};
  return kernels[smaller((buffers + word_lanes - 1) / word_lanes, most_unrolled + 1)];
}

// Makes the run's noisy values the backlog.
void add_noise(Run& run) {
  const size_t count = run.steps.count;
  store(run.noise + count, Words{});
  store(run.values + count, Reals{});
  store(run.scales + count, Reals{} + 1);
  for (size_t i = 0; i < count; i += word_lanes) {
    store(run.terms + i, noisy_values(load<Reals>(run.values + i), load<Reals>(run.scales + i),
                                      load<Words>(run.noise + i)));
  }
  run.backlog.count = count;
  run.backlog.totals = run.steps.totals;
}

// advance_columns for one coordinate.
void advance_column(const Feedback strategy, const Steps steps, const int64_t* draws, size_t column,
                    uint64_t* state, size_t width) {
  const size_t buffers = strategy.buffers;
  const auto shape_noise = feed_back_for(buffers, std::make_index_sequence<most_unrolled + 2>());
  uint64_t copies[2][most_buffers + 1];
  Run run;
  run.strategy = strategy;
  run.row_stride = strategy.rows == 1 ? 0 : 1;
  for (size_t k = 0; k < most_buffers; ++k) {
    run.shortened[k] = ((k < buffers ? state[k * width] : 0) ^ bias) >> spare_bits;
  }
  uint64_t* const totals = state + buffers * width;
  run.backlog = {run.terms, 0, nullptr, load<double>(totals), load<double>(totals + width)};

  for (size_t done = 0; done < steps.count; done += run.steps.count) {
    const size_t row = run.row_stride * (steps.first + done);
    size_t length = smaller(Run::longest, steps.count - done);
    run.strategy.decay = strategy.decay + row * buffers;
    run.strategy.readout = strategy.readout + row * buffers;
    run.strategy.scales = strategy.scales + row;
    // The last rows have too little after them, so each goes from a longer copy.
    if (row + word_lanes < strategy.rows) {
      length = smaller(length, strategy.rows - word_lanes - row);
    } else {
      for (size_t k = 0; k <= most_buffers; ++k) {
        copies[0][k] = k < buffers ? run.strategy.decay[k] : 0;
        copies[1][k] = k < buffers ? run.strategy.readout[k] : 0;
      }
      run.strategy.decay = copies[0];
      run.strategy.readout = copies[1];
      if (strategy.rows > 1) length = 1;
    }
    const size_t entry = done * steps.size + column;
    run.steps = {steps.first + done, length, steps.size, steps.values + entry,
                 steps.totals + entry};
    run.draws = draws + entry;
    shape_noise(run);
    add_noise(run);
  }
  Backlog last = run.backlog;
  last.add_from(0, steps.size);
  store(totals, last.total);
  store(totals + width, last.dropped);
  for (size_t k = 0; k < buffers; ++k) state[k * width] = run.shortened[k] << spare_bits ^ bias;
}

void advance(const Feedback& strategy, const Steps& steps, const int64_t* draws, uint64_t* state) {
  for (size_t first = 0; first < steps.size; first += tile_width) {
    uint64_t* const tile = state + first * (strategy.buffers + total_rows);
    const size_t width = smaller(tile_width, steps.size - first);
    if (width == tile_width) {
      advance_columns<tile_width / word_lanes>(strategy, steps, draws, first, tile, width);
      continue;
    }
    size_t lane = 0;
    for (; lane + word_lanes <= width; lane += word_lanes) {
      advance_columns<1>(strategy, steps, draws, first + lane, tile + lane, width);
    }
    for (; lane < width; ++lane)
      advance_column(strategy, steps, draws, first + lane, tile + lane, width);
  }
}

}  // namespace

constinit const FeedbackKernels feedback_kernels{advance};

}  // namespace fewbits::counter::FEWBITS_TIER
