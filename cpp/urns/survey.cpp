#include "urns/survey.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/parallel.hpp"
#include "urns/counts.hpp"

namespace fewbits::urns {
namespace {

// A colour is safe if it cannot run out, or if it leaves only when drawn, in whole lots.
bool is_safe(size_t colour, Counts start, Counts matrix, std::span<const size_t> live,
             int64_t steps) {
  const auto change = [&](size_t drawn) { return matrix[drawn * start.size() + colour]; };
  int64_t least = 0;
  for (const size_t drawn : live) least = std::min(least, change(drawn));
  poll(10 * real(live.size()));
  if (start[colour] + int128_t{steps} * least >= 0) return true;
  int64_t lot = start[colour];
  for (const size_t drawn : live) {
    if (drawn != colour && change(drawn) < 0) return false;
    lot = std::gcd(lot, change(drawn));
  }
  return lot == -change(colour);
}

}  // namespace

Survey::Survey(Counts start, Counts matrix, int64_t steps)
    : is_live(start.size()), total(sum_of(start)) {
  const size_t colours = start.size();
  std::vector<size_t> live;
  live.reserve(colours);
  const auto add_new = [&](Counts counts) {
    for (size_t colour = 0; colour < colours; ++colour) {
      if (counts[colour] <= 0 || is_live[colour] != 0) continue;
      is_live[colour] = 1;
      live.push_back(colour);
    }
  };
  add_new(start);
  bool is_diagonal = true;
  for (size_t i = 0; i < live.size(); ++i) {  // The list grows meanwhile.
    const Counts row = matrix.subspan(live[i] * colours, colours);
    add_new(row);
    const int128_t growth = sum_of(row);
    least_growth = i == 0 ? growth : std::min(least_growth, growth);
    most_growth = i == 0 ? growth : std::max(most_growth, growth);
    is_diagonal &= std::ranges::count(row, 0) + (row[live[i]] != 0 ? 1 : 0) == std::ssize(row);
    poll(5 * real(colours));
  }
  // A division, since the steps times the loss may pass 128 bits.
  is_plainly_tenable = total > 0 && (least_growth >= 0 || steps - 1 <= (total - 1) / -least_growth);
  for (size_t colour = 0; colour < colours && is_plainly_tenable; ++colour) {
    is_plainly_tenable = is_safe(colour, start, matrix, live, steps);
  }
  if (is_plainly_tenable && is_diagonal && least_growth == most_growth) {
    reinforcement = static_cast<int64_t>(most_growth);
  }
}

void reinforced_mean(Counts start, int64_t added, int64_t steps, double* mean) {
  const int128_t total = sum_of(start);
  const double last = real(total + int128_t{steps} * added);
  for (size_t i = 0; i < start.size(); ++i) mean[i] = real(start[i]) / real(total) * last;
}

void reinforced_covariance(Counts start, int64_t added, int64_t steps, double* covariance) {
  const int128_t balls = sum_of(start);
  const double total = real(balls);
  const int128_t gain = int128_t{steps} * added;
  const double last = real(balls + gain);
  const double scale = last == 0 ? 0 : real(gain) * real(added) * last / real(balls + added);
  for (size_t i = 0; i < start.size(); ++i, covariance += start.size()) {
    const double share = real(start[i]) / total;
    for (size_t j = 0; j < start.size(); ++j) {
      covariance[j] = share * (-scale * (real(start[j]) / total));
    }
    covariance[i] = scale * share * (real(balls - start[i]) / total);
    poll(5 * real(start.size()));
  }
}

}  // namespace fewbits::urns
