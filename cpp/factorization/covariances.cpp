// Later noise is independent of a total's error. So that error's covariance with a later total is
// found by running the decoder, without noise, on its covariances with the buffers and the total.
#include "factorization/covariances.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>
#include <vector>

#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

// The buffers, and then the total.
using State = std::array<double, most_buffers + 1>;

// Runs the decoder without noise, and leaps over aligned spans of steps by their matrices.
class Decoder {
 public:
  Decoder(const Buffered& strategy, size_t longest_run)
      : strategy_(strategy), width_(strategy.buffers + 1), block_(4 * width_) {
    for (size_t span = block_; 2 * span <= longest_run; span *= 2) add_level(span);
  }

  void run(size_t step, size_t end, double* state) const {
    while (step < end) {
      const size_t blocks = step / block_;
      size_t levels = 0;
      while (levels < leaps_.size() && step % (block_ << levels) == 0 &&
             step + (block_ << levels) <= end) {
        ++levels;
      }
      if (levels == 0) {
        const size_t stop = smaller(end, (blocks + 1) * block_);
        for (; step < stop; ++step) take_step(step, state);
      } else {
        leap(&leaps_[levels - 1][(blocks >> (levels - 1)) * width_ * width_], state);
        step += block_ << (levels - 1);
      }
      poll(static_cast<double>(4 * width_ * width_));
    }
  }

 private:
  // Row k of a span's matrix is where the span takes the unit vector k.
  void add_level(size_t span) {
    const size_t spans = strategy_.steps / span;
    std::vector<double> matrices(spans * width_ * width_);
    parallel_pieces(spans, 1, static_cast<double>(8 * width_ * width_ * width_),
                    [&](size_t index, size_t /*count*/) {
                      for (size_t k = 0; k < width_; ++k) {
                        double* row = &matrices[(index * width_ + k) * width_];
                        row[k] = 1;
                        run(index * span, (index + 1) * span, row);
                      }
                    });
    leaps_.push_back(std::move(matrices));
  }

  void take_step(size_t step, double* state) const {
    const size_t buffers = strategy_.buffers;
    const double* readout = strategy_.readout + step * buffers;
    const double* decay = strategy_.decay + step * buffers;
    double measured = 0;
    double diagonal = 0;
    for (size_t k = 0; k < buffers; ++k) {
      measured += readout[k] * state[k];
      diagonal += readout[k];
    }
    const double input = -measured / diagonal;
    for (size_t k = 0; k < buffers; ++k) state[k] = (state[k] + input) * decay[k];
    state[buffers] += input / strategy_.scale[step];
  }

  void leap(const double* matrix, double* state) const {
    State next;
    std::fill_n(next.begin(), width_, 0);
    for (size_t k = 0; k < width_; ++k) {
      for (size_t j = 0; j < width_; ++j) next[j] += state[k] * matrix[k * width_ + j];
    }
    std::copy_n(next.begin(), width_, state);
  }

  Buffered strategy_;
  size_t width_;
  size_t block_;
  std::vector<std::vector<double>> leaps_;  // Level i has spans of block_ << i steps.
};

}  // namespace

void buffered_covariances(const Buffered& strategy, std::span<const int64_t> earlier,
                          const int64_t* later, double* covariances) {
  size_t longest = 0;
  double all_steps = 0;
  for (size_t i = 0; i < earlier.size(); ++i) {
    if (earlier[i] < (i == 0 ? 0 : earlier[i - 1]) || later[i] < earlier[i] ||
        static_cast<size_t>(later[i]) >= strategy.steps) {
      throw std::invalid_argument("the pairs of steps are out of order or of range");
    }
    longest = std::max(longest, static_cast<size_t>(later[i] - earlier[i]));
    all_steps += static_cast<double>(later[i] - earlier[i]);
  }
  // The matrices cost a run through all the steps for each buffer.
  const bool should_leap = all_steps > static_cast<double>(2 * strategy.buffers * strategy.steps);
  const Decoder decoder(strategy, should_leap ? longest : 0);

  const auto noise = std::make_unique<DecoderNoise>();
  std::vector<double> variances(strategy.steps);
  size_t done = 0;
  for (size_t i = 0; i < earlier.size(); ++i) {
    for (; done <= static_cast<size_t>(earlier[i]); ++done) {
      prefix_kernels().variances(strategy, done, done + 1, *noise, variances.data());
      poll(static_cast<double>(strategy.buffers * strategy.buffers));
    }
    State state;
    std::copy_n(noise->with_total, strategy.buffers, state.begin());
    state[strategy.buffers] = noise->total;
    decoder.run(done, static_cast<size_t>(later[i]) + 1, state.data());
    covariances[i] = state[strategy.buffers];
  }
}

}  // namespace fewbits
