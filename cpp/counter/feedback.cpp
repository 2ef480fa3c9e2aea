#include "counter/feedback.hpp"

#include <cmath>
#include <numeric>

#include "privacy/gaussian.hpp"
#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::counter {
namespace {

constexpr size_t draws_at_once = 2048;

// What the bounds read of either kind of strategy.
struct Row {
  std::vector<double> decay;
  std::vector<double> readout;
  double head = 1;  // The sum of the squares of the column's entries that no buffer carries.

  explicit Row(size_t buffers) : decay(buffers), readout(buffers) {}

  void read(const Feedback& strategy, size_t step) {
    constexpr auto one = static_cast<double>(uint64_t{1} << coefficient_bits);
    for (size_t k = 0; k < strategy.buffers; ++k) {
      decay[k] = static_cast<double>(strategy.decay[step * strategy.buffers + k]) / one;
      readout[k] = static_cast<double>(strategy.readout[step * strategy.buffers + k]) / one;
    }
  }

  void read(const Lagged& strategy, size_t step) {
    const size_t buffers = strategy.buffers;
    const double* const row = strategy.table + strategy.rows[step] * (2 * buffers + lag);
    std::copy_n(row, buffers, decay.data());
    std::copy_n(row + buffers, buffers, readout.data());
    head = std::inner_product(row + 2 * buffers, row + 2 * buffers + lag, row + 2 * buffers, 1.0);
  }
};

// From the last step back, `gram` is the quadratic form that takes the buffers to the sum of the
// squares of all later readouts. It is symmetric, so half is kept.
template <class Strategy>
double largest_squared_norm(const Strategy& strategy, size_t steps, const double* gains) {
  const size_t buffers = strategy.buffers;
  std::vector<double> gram(buffers * (buffers + 1) / 2);
  std::vector<double> sums(buffers);
  Row now(buffers);
  double largest = 0;
  double tail = 0;
  for (size_t step = steps; step-- > 0;) {
    now.read(strategy, step);
    largest = std::max(largest, gains[step] * gains[step] * (now.head + tail));
    double* row = gram.data();
    for (size_t k = 0; k < buffers; row += ++k) {
      const double own_decay = now.decay[k];
      const double own_readout = now.readout[k];
      sums[k] = 0;
      for (size_t j = 0; j <= k; ++j) {
        row[j] = own_readout * now.readout[j] + own_decay * now.decay[j] * row[j];
        sums[j] += row[j];
      }
      sums[k] /= 2;
    }
    tail = 2 * std::accumulate(sums.begin(), sums.end(), 0.0);
    poll(static_cast<double>(buffers * buffers + 1));
  }
  return largest;
}

template <class Strategy>
Bounds bounds_over(const Strategy& strategy, size_t steps, const double* gains) {
  Bounds bounds{largest_squared_norm(strategy, steps, gains), 0, 0};
  // By summation by parts, a buffer is at most its gain plus the variation of its weights, times
  // the largest partial sum. `memory` counts the roundings that are still in it.
  std::vector<double> variation(strategy.buffers);
  std::vector<double> memory(strategy.buffers);
  Row now(strategy.buffers);
  for (size_t step = 0; step < steps; ++step) {
    now.read(strategy, step);
    double drift = 0;
    for (size_t k = 0; k < strategy.buffers; ++k) {
      const double decay = now.decay[k];
      drift += now.readout[k] * memory[k] + 1;
      memory[k] = decay * memory[k] + 1;
      if (step > 0) {
        variation[k] = decay * variation[k] + std::abs(decay * gains[step - 1] - gains[step]);
      }
      bounds.reach = std::max(bounds.reach, gains[step] + variation[k]);
    }
    bounds.drift = std::max(bounds.drift, drift);
    poll(static_cast<double>(8 * strategy.buffers + 1));
  }
  return bounds;
}

template <class Kernel>
void in_runs(const Steps& steps, random::SecureBits& bits, const Kernel& kernel) {
  const size_t run = smaller(steps.count, ceil_div(draws_at_once, steps.size));
  const Scratch scratch(run * steps.size * sizeof(int64_t));
  auto* const draws = reinterpret_cast<int64_t*>(scratch.data());
  for (size_t done = 0; done < steps.count; done += run) {
    const size_t count = smaller(run, steps.count - done);
    const size_t entry = done * steps.size;
    privacy::draw_gaussian(bits, {draws, count * steps.size});
    kernel({steps.first + done, count, steps.size, steps.values + entry, steps.totals + entry},
           draws);
  }
}

}  // namespace

void advance(const Feedback& strategy, const Steps& steps, random::SecureBits& bits,
             uint64_t* state) {
  in_runs(steps, bits, [&](const Steps& run, const int64_t* draws) {
    feedback_kernels().advance(strategy, run, draws, state);
  });
}

void advance(const Lagged& strategy, const Steps& steps, random::SecureBits& bits,
             uint64_t* state) {
  in_runs(steps, bits, [&](const Steps& run, const int64_t* draws) {
    lagged_kernels().advance(strategy, run, draws, state);
  });
}

Bounds bounds_of(const Feedback& strategy, const double* gains) {
  return bounds_over(strategy, strategy.rows, gains);
}

Bounds bounds_of(const Lagged& strategy, const double* gains) {
  return bounds_over(strategy, strategy.length, gains);
}

}  // namespace fewbits::counter
