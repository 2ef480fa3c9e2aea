#include "tensor/poisson.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

namespace fewbits::tensor {
namespace {

constexpr int sweeps_to_start = 2;
constexpr double largest_log_step = 4;
constexpr double largest_log = 2000;
constexpr double infinity = std::numeric_limits<double>::infinity();

class Matcher {
 public:
  Matcher(const Entries& entries, std::span<const double> sums, std::span<double> logs,
          std::span<double> means)
      : entries_(entries),
        sums_(sums),
        logs_(logs),
        means_(means),
        fitted_(entries.size),
        shortfall_(entries.size),
        step_(entries.size),
        changes_(entries.rows) {
    std::ranges::fill(logs, 0);
    std::ranges::fill(means, 1);
  }

  // One sweep of iterative proportional fitting.
  void rescale_slices() {
    std::vector<double>& ratios = fitted_;
    for (size_t mode = 0; mode < entries_.modes; ++mode) {
      size_t lowest = entries_.size;
      size_t end = 0;
      for (size_t i = 0; i < entries_.rows; ++i) {
        lowest = smaller(lowest, entries_.row(i)[mode]);
        end = std::max<size_t>(end, entries_.row(i)[mode] + 1);
      }
      std::fill(&ratios[lowest], ratios.data() + end, 0);
      each_row([&](size_t i, auto row) { ratios[row[mode]] += means_[i]; });
      for_each_polled(end - lowest, 30, [&](size_t offset) {
        const size_t j = lowest + offset;
        ratios[j] = ratios[j] > 0 ? sums_[j] / ratios[j] : 1;
        logs_[j] += std::log(ratios[j]);
      });
      each_row([&](size_t i, auto row) { means_[i] *= ratios[row[mode]]; });
    }
  }

  // Afresh from the logarithms, so that roundings do not part the two.
  void find_means() {
    each_row([&](size_t i, auto row) { means_[i] = std::exp(sum_over(row, logs_)); });
  }

  [[nodiscard]] bool has_share_below(double least) const {
    bool found = false;
    each_row([&](size_t i, auto row) {
      double smallest = infinity;
      for (const uint32_t j : row) smallest = std::min(smallest, sums_[j]);
      found |= means_[i] < least * smallest;
    });
    return found;
  }

  // Returns the largest relative misfit of a slice sum before the step.
  double take_step() {
    std::ranges::fill(fitted_, 0);
    each_row([&](size_t i, auto row) {
      for (const uint32_t j : row) fitted_[j] += means_[i];
    });
    double misfit = 0;
    for (size_t j = 0; j < entries_.size; ++j) {
      shortfall_[j] = sums_[j] - fitted_[j];
      const double own = sums_[j] > 0 ? std::abs(shortfall_[j] / sums_[j]) : 0;
      if (own > misfit || std::isnan(own)) misfit = own;
    }
    newton_step(entries_, {means_.data(), fitted_.data(), shortfall_.data(), least_damping},
                std::min(0.1, misfit), step_.data());
    double largest = largest_log_step;
    each_row([&](size_t i, auto row) {
      changes_[i] = sum_over(row, step_);
      largest = std::max(largest, std::abs(changes_[i]));
    });
    const double slope = std::transform_reduce(step_.begin(), step_.end(), shortfall_.begin(), 0.0);
    // Halve the step until the likelihood gains enough of what its slope promises.
    double share = largest_log_step / largest;
    while (share > 1e-9 && lost_to_curvature(share) > 0.9 * share * slope) share /= 2;
    for (size_t j = 0; j < entries_.size; ++j) logs_[j] += share * step_[j];
    return misfit;
  }

  [[nodiscard]] bool has_run_away() const {
    return std::ranges::any_of(logs_, [](double x) { return std::abs(x) > largest_log; }) ||
           std::ranges::find(means_, 0) != means_.end();
  }

 private:
  template <class Body>
  void each_row(const Body& body) const {
    for_each_row(entries_, logs_.data(), body);
  }

  static double sum_over(std::span<const uint32_t> row, std::span<const double> terms) {
    double sum = 0;
    for (const uint32_t j : row) sum += terms[j];
    return sum;
  }

  [[nodiscard]] double lost_to_curvature(double share) const {
    double lost = 0;
    for_each_polled(entries_.rows, 30, [&](size_t i) {
      lost += means_[i] * (std::expm1(share * changes_[i]) - share * changes_[i]);
    });
    return lost;
  }

  Entries entries_;
  std::span<const double> sums_;
  std::span<double> logs_;
  std::span<double> means_;
  std::vector<double> fitted_;
  std::vector<double> shortfall_;
  std::vector<double> step_;
  std::vector<double> changes_;
};

}  // namespace

Progress match_sums(const Entries& entries, std::span<const double> sums, Stop stop, Doubt doubt,
                    std::span<double> logs, std::span<double> means) {
  Matcher matcher(entries, sums, logs, means);
  if (entries.rows == 0) return {.success = true};
  for (int sweep = 0; sweep < sweeps_to_start; ++sweep) matcher.rescale_slices();
  matcher.find_means();
  Progress outcome;
  while (outcome.iterations < stop.limit && !outcome.success) {
    ++outcome.iterations;
    if (doubt.ask &&
        (outcome.iterations == doubt.patience || matcher.has_share_below(doubt.vanishing))) {
      std::exchange(doubt.ask, {})();
    }
    outcome.success = matcher.take_step() <= stop.tolerance;
    // Newton's method hardly weighs a slice that is far smaller than the rest.
    matcher.find_means();
    matcher.rescale_slices();
    matcher.find_means();
    if (matcher.has_run_away()) break;
  }
  return outcome;
}

bool fill_by_chain_ladder(std::span<double> totals, size_t columns) {
  const size_t rows = totals.size() / columns;
  std::vector<size_t> lengths(rows);
  // For each age after the first, over the rows that reach it: their totals, and those just before.
  std::vector<double> later(columns);
  std::vector<double> earlier(columns);
  for (size_t i = 0; i < rows; ++i) {
    const std::span<const double> row = totals.subspan(i * columns, columns);
    const auto is_hole = [](double total) { return std::isnan(total); };
    const auto end = std::ranges::find_if(row, is_hole);
    lengths[i] = static_cast<size_t>(end - row.begin());
    if (lengths[i] == 0 || !(end[-1] > 0) || std::isinf(end[-1]) ||
        !std::all_of(end, row.end(), is_hole)) {
      return false;
    }
    for (size_t age = 1; age < lengths[i]; ++age) {
      later[age] += row[age];
      earlier[age] += row[age - 1];
    }
    poll(4 * real(columns));
  }
  std::vector<double> pattern(columns, 1);
  for (size_t age = 1; age < columns; ++age) {
    const double growth = later[age] / earlier[age];
    if (!(earlier[age] > 0 && growth >= 1)) return false;
    pattern[age] = pattern[age - 1] * growth;
  }
  const auto level = [&](size_t i) {
    return totals[i * columns + lengths[i] - 1] / pattern[lengths[i] - 1];
  };
  for (size_t i = 0; i < rows; ++i) {
    if (!(level(i) > 0 && level(i) * pattern.back() < infinity)) return false;
  }
  for (size_t i = 0; i < rows; ++i) {
    const double own = level(i);
    for (size_t age = lengths[i]; age < columns; ++age)
      totals[i * columns + age] = own * pattern[age];
    poll(real(columns));
  }
  return true;
}

}  // namespace fewbits::tensor
