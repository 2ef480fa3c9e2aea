#include "kernel_bandits/design.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>

#include "runtime/parallel.hpp"

namespace fewbits::kernel_bandits {
namespace {

// Rounds the running totals down, so the counts sum to `rounds` and none falls.
void scale_up(std::vector<int64_t>& counts, int64_t used, int64_t rounds) {
  uint128_t total = 0;
  int64_t given = 0;
  for (int64_t& count : counts) {
    total += static_cast<uint128_t>(count);
    count = static_cast<int64_t>(total * rounds / used) - given;
    given += count;
  }
}

// The same posterior as LowRank's, as a matrix that each observation updates.
class WholeMatrix {
 public:
  WholeMatrix(const Kernel& kernel, Indices actions)
      : kernel_(kernel), size_(actions.size()), panels_(panels_for(size_)), rows_(size_ * panels_) {
    kernel.evaluate(actions, kernel.columns(actions), rows_.data());
  }

  [[nodiscard]] LowRank::Choice most_uncertain() const {
    LowRank::Choice best{0, entry(rows_, 0)};
    for (size_t i = 0; i < size_; ++i) {
      const double variance = entry(rows_, i * panels_ * panel_width + i);
      kernel_.require_semidefinite(variance);
      if (variance > best.variance) best = {i, variance};
    }
    return best;
  }

  void observe(LowRank::Choice latest, double noise_variance) {
    const Row* own = &rows_[latest.position * panels_];
    column_.assign(own, own + panels_);
    const double weight = 1 / (latest.variance + noise_variance);
    const auto subtract_scaled = panel_kernels().subtract_scaled;
    for (size_t i = 0; i < size_; ++i) {
      subtract_scaled(&rows_[i * panels_], column_.data(), panels_, weight * entry(column_, i));
    }
    poll(8 * real(rows_.size()));
  }

 private:
  const Kernel& kernel_;
  size_t size_;
  size_t panels_;
  std::vector<Row> rows_;
  std::vector<Row> column_;
};

// `extra` is added to the diagonal, as a share of each action's variance.
double jittered_gain(const Kernel& kernel, const Design& design, double ridge, double extra) {
  const Covariance exact = design.covariance(1, ridge);
  Covariance raised = exact;
  for (size_t i = 0; i < design.actions.size(); ++i) {
    raised.nuggets[i] += extra * kernel.variance(design.actions[i]);
  }
  const Triangle factor = cholesky(kernel, design.actions, raised);
  double gain = 0;
  for (size_t i = 0; i < design.actions.size(); ++i) {
    gain += std::log(factor.at(i, i) / std::sqrt(exact.nuggets[i]));
  }
  return gain;
}

}  // namespace

Covariance Design::covariance(double weight, double noise_variance) const {
  Covariance result{weight, std::vector<double>(counts.size())};
  for (size_t i = 0; i < counts.size(); ++i) result.nuggets[i] = noise_variance / real(counts[i]);
  return result;
}

Design equal_design(Indices active, int64_t rounds) {
  const Indices played = active.first(smaller(active.size(), rounds));
  const auto size = static_cast<int64_t>(played.size());
  Design design{{played.begin(), played.end()}, std::vector<int64_t>(size, rounds / size)};
  for (int64_t i = 0; i < rounds % size; ++i) ++design.counts[i];
  return design;
}

Design max_variance_design(const Kernel& kernel, Indices active, int64_t rounds, double ridge,
                           double growth, int64_t favourite, bool* is_scaled) {
  std::vector<int64_t> counts(active.size());
  const size_t capacity = LowRank::capacity(active.size());
  const auto choose = [&](auto&& posterior) {
    int64_t used = 0;
    for (size_t batch = 0; used < rounds && batch < capacity; ++batch) {
      LowRank::Choice choice = posterior.most_uncertain();
      choice.variance = std::max(choice.variance, jitter * kernel.scale());
      const double repeats =
          std::clamp(std::floor((growth - 1) * ridge / choice.variance), 1.0, real(rounds - used));
      counts[choice.position] += static_cast<int64_t>(repeats);
      used += static_cast<int64_t>(repeats);
      if (used < rounds) posterior.observe(choice, ridge / repeats);
    }
    return used;
  };
  // With a batch for each round, the factor would soon be larger than the matrix.
  const bool is_whole =
      growth == 1 && favourite < 0 && 4 * active.size() < smaller(rounds, capacity);
  const int64_t used =
      is_whole ? choose(WholeMatrix(kernel, active)) : choose(LowRank(kernel, active, favourite));
  if (is_scaled != nullptr) *is_scaled = used < rounds;
  if (0 < used && used < rounds) scale_up(counts, used, rounds);
  Design design;
  for (size_t i = 0; i < active.size(); ++i) {
    if (counts[i] == 0) continue;
    design.actions.push_back(active[i]);
    design.counts.push_back(counts[i]);
  }
  return design;
}

double information_gain(const Kernel& kernel, int64_t rounds, double ridge, double growth) {
  const size_t capacity = LowRank::capacity(kernel.size());
  bool is_scaled = false;
  const Design design =
      max_variance_design(kernel, all_actions(kernel), rounds, ridge,
                          real(rounds) <= real(capacity) ? 1 : growth, -1, &is_scaled);
  // Scaling is harmless once it leaves no action out.
  if (is_scaled && design.actions.size() < kernel.size()) {
    throw std::length_error("horizon must take at most " + std::to_string(capacity) +
                            " batches with this kernel and these actions, got " +
                            std::to_string(rounds) + " rounds, which take more");
  }
  const double gain = jittered_gain(kernel, design, ridge, 0);
  if (jitter * kernel.scale() * real(rounds) < 1e-6 * ridge) return gain;
  // A second dose of the factor's jitter shows how much the first one added.
  const double excess = jittered_gain(kernel, design, ridge, jitter) - gain;
  if (!(excess < 0.1)) {
    std::ostringstream message;
    message << "ridge must be large enough that rounding in the kernel does not decide the gain of "
            << rounds << " rounds, got " << ridge;
    throw std::domain_error(message.str());
  }
  return gain - excess;
}

std::vector<int64_t> all_actions(const Kernel& kernel) {
  std::vector<int64_t> actions(kernel.size());
  std::iota(actions.begin(), actions.end(), 0);
  return actions;
}

}  // namespace fewbits::kernel_bandits
