#include "counter/lagged.hpp"

#include <utility>

#include "counter/running_total.hpp"

namespace fewbits::counter::FEWBITS_TIER {
namespace {

constexpr size_t lanes = word_lanes < group_lanes ? word_lanes : group_lanes;
constexpr size_t parts = group_lanes / lanes;
using Part = Vector<double, lanes * sizeof(double)>;
using Pair = Vector<double, 2 * sizeof(double)>;

// Up to this many, Groups is the number of groups of buffers, and they stay in registers.
constexpr size_t most_unrolled = 6;
constexpr size_t stretch = 64;
constexpr size_t words_ahead = 512;

// Takes up to `stretch` steps, and leaves the bits of integer_shift plus what was due at each.
template <size_t Groups>
void feed_back(const Lagged strategy, size_t first, size_t count, const int64_t* draws,
               Carried& carried, uint64_t* buffers, uint64_t* subtracted) {
  const size_t width = Groups <= most_unrolled ? Groups * group_lanes : strategy.buffers;
  const size_t vectors = width / lanes;
  Part held[Groups <= most_unrolled ? Groups * parts : most_buffers / lanes]{};
  FEWBITS_UNROLL
  for (size_t v = 0; v < vectors; ++v) held[v] = load<Part>(buffers + v * lanes);
  double due = carried.due[0] + integer_shift;
  double second = carried.due[1] + integer_shift;
  double third = carried.due[2];
  double fourth = carried.due[3];
  // A readout's lanes are added up over the next two steps, so that no addition waits long.
  Pair pair{carried.read[0]};
  Part sums[parts]{{carried.read[1]}};
  const auto folded = [&]() FEWBITS_LAMBDA {
    Pair halves[2];
    store(halves, sums[0]);
    if constexpr (parts == 2) store(halves + 1, sums[parts - 1]);
    return halves[0] + halves[1];
  };

  const size_t stride = strategy.length > 1 ? 1 : 0;
  for (size_t i = 0, step = first * stride; i < count; ++i, step += stride) {
    const double* const decay = strategy.table + strategy.rows[step] * (2 * width + lag);
    const double* const readout = decay + width;
    const double* const weights = readout + width;
    __builtin_prefetch(decay + words_ahead + i % 8 * 8);

    const uint64_t shifted = static_cast<uint64_t>(draws[i]) + integer_shift_bits;
    const double noise = load<double>(&shifted) - due;
    store(subtracted + i, due);
    due = second + weights[0] * noise;
    second = ((third + weights[1] * noise) + integer_shift) + (pair[0] + pair[1]);
    third = fourth + weights[2] * noise;
    fourth = weights[3] * noise;
    pair = folded();

    FEWBITS_UNROLL
    for (size_t v = 0; v < vectors; ++v) {
      const Part product = held[v] * load<Part>(readout + v * lanes);
      sums[v % parts] = v < parts ? product : sums[v % parts] + product;
      held[v] = held[v] * load<Part>(decay + v * lanes) + noise;
    }
  }

  FEWBITS_UNROLL
  for (size_t v = 0; v < vectors; ++v) store(buffers + v * lanes, held[v]);
  const Pair last = folded();
  carried = {{due - integer_shift, second - integer_shift, third, fourth},
             {pair[0] + pair[1], last[0] + last[1]},
             carried.total,
             carried.unsettled};
}

template <size_t... Less>
auto feed_back_for(size_t buffers, std::index_sequence<Less...> /*counts*/) {
  static constexpr decltype(&feed_back<1>) kernels[] = {feed_back<Less + 1>...};
  return kernels[smaller(buffers / group_lanes - 1, most_unrolled)];
}

// The totals of those steps.
FEWBITS_INLINE void add_up(const Lagged strategy, const Steps steps, const int64_t* draws,
                           const uint64_t* subtracted, Carried& carried) {
  const double total = carried.total;
  double unsettled = carried.unsettled;
  const auto add = [&](size_t i, double term) FEWBITS_LAMBDA {
    unsettled += term;
    steps.totals[i] = total + unsettled;
  };
  const bool varies = strategy.length > 1;
  const double* const scales = strategy.scales + (varies ? steps.first : 0);
  size_t i = 0;
  for (; i + word_lanes <= steps.count; i += word_lanes) {
    __builtin_prefetch(steps.values + i + 2 * stretch);
    __builtin_prefetch(steps.totals + i + 2 * stretch);
    if (varies) {
      __builtin_prefetch(scales + i + 2 * stretch);
      __builtin_prefetch(strategy.rows + steps.first + i + 2 * stretch);
    }
    const Reals terms = noisy_values(
        load<Reals>(steps.values + i), varies ? load<Reals>(scales + i) : Reals{} + scales[0],
        load<Words>(draws + i) - load<Words>(subtracted + i) + integer_shift_bits);
    FEWBITS_UNROLL
    for (size_t lane = 0; lane < word_lanes; ++lane) add(i + lane, terms[lane]);
  }
  for (; i < steps.count; ++i) {
    const double scale = scales[varies ? i : 0];
    const uint64_t noise = static_cast<uint64_t>(draws[i]) - subtracted[i] + integer_shift_bits;
    add(i, privacy::noisy_integer(steps.values[i], scale, static_cast<int64_t>(noise)) / scale);
  }
  carried.unsettled = unsettled;
}

void advance(const Lagged& strategy, const Steps& steps, const int64_t* draws, uint64_t* state) {
  const auto shape_noise =
      feed_back_for(strategy.buffers, std::make_index_sequence<most_unrolled + 1>());
  auto carried = load<Carried>(state);
  alignas(cache_line) uint64_t subtracted[stretch];
  for (size_t done = 0; done < steps.count;) {
    const size_t first = steps.first + done;
    const size_t count = smaller(stretch - first % stretch, steps.count - done);
    shape_noise(strategy, first, count, draws + done, carried, state + carried_words, subtracted);
    add_up(strategy, {first, count, 1, steps.values + done, steps.totals + done}, draws + done,
           subtracted, carried);
    if ((first + count) % stretch == 0) {
      carried.unsettled = add_exactly(carried.unsettled, carried.total);
    }
    done += count;
  }
  store(state, carried);
}

}  // namespace

constinit const LaggedKernels lagged_kernels{advance};

}  // namespace fewbits::counter::FEWBITS_TIER
