#include "tensor/narrow.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace fewbits::tensor {
namespace {

constexpr double most_cells = 5e7;
constexpr double most_products = 2e9;
constexpr double products_per_visit = 10;

// Reverse Cuthill-McKee. Hubs, such as the coordinates of a short mode, go last.
std::vector<uint32_t> narrow_order(const Entries& entries) {
  std::vector<size_t> starts(entries.size + 1);
  for_each_row(entries, starts.data(), [&](size_t, auto row) {
    for (const uint32_t j : row) ++starts[j];
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<uint32_t> rows(starts.back());
  for_each_row(entries, starts.data(), [&](size_t i, auto row) {
    for (const uint32_t j : row) rows[--starts[j]] = static_cast<uint32_t>(i);
  });

  // The number of the last search that reached a coordinate or a row. None enters a hub.
  constexpr uint8_t hub = 3;
  std::vector<uint8_t> reached(entries.size);
  std::vector<uint8_t> crossed(entries.rows);
  std::vector<uint32_t> order;
  const double most_rows = 4 * std::sqrt(real(entries.size)) / real(entries.modes) +
                           2 * real(rows.size()) / real(entries.size);
  for (uint32_t j = 0; j < entries.size; ++j) {
    if (real(starts[j + 1] - starts[j]) <= most_rows) continue;
    reached[j] = hub;
    order.push_back(j);
  }
  const auto search = [&](uint32_t root, uint8_t number) {
    reached[root] = number;
    order.push_back(root);
    for (size_t next = order.size() - 1; next < order.size(); ++next) {
      const uint32_t from = order[next];
      for (size_t k = starts[from]; k < starts[from + 1]; ++k) {
        if (std::exchange(crossed[rows[k]], number) == number) continue;
        for (const uint32_t j : entries.row(rows[k])) {
          if (reached[j] >= number) continue;
          reached[j] = number;
          order.push_back(j);
        }
      }
      poll(50 * real((starts[from + 1] - starts[from]) * entries.modes));
    }
  };
  for (uint32_t j = 0; j < entries.size; ++j) {
    if (reached[j] != 0) continue;
    // The first search finds an end of this connected part.
    const size_t done = order.size();
    search(j, 1);
    const uint32_t end = order.back();
    order.resize(done);
    search(end, 2);
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace

NarrowSolver::NarrowSolver(const Entries& entries)
    : entries_(entries), cost_(std::numeric_limits<double>::infinity()) {
  const double visits = real(entries.rows * entries.modes);
  if (visits == 0 || visits * real(entries.modes) > 2 * most_cells) return;
  const std::vector<uint32_t> order = narrow_order(entries);
  places_.resize(entries.size);
  for (uint32_t i = 0; i < entries.size; ++i) places_[order[i]] = i;
  firsts_.resize(entries.size);
  std::iota(firsts_.begin(), firsts_.end(), 0);
  for_each_row(entries, places_.data(), [&](size_t, auto row) {
    uint32_t first = UINT32_MAX;
    for (const uint32_t j : row) first = std::min(first, places_[j]);
    for (const uint32_t j : row) firsts_[places_[j]] = std::min(firsts_[places_[j]], first);
  });

  std::vector<uint32_t> beginning(entries.size);
  for (const uint32_t first : firsts_) ++beginning[first];
  size_t cells = 0;
  double height = 0;
  double products = 0;
  for (size_t i = 0; i < entries.size; ++i) {
    cells += i - firsts_[i] + 1;
    diagonals_.push_back(cells - 1);
    height += real(beginning[i]) - 1;
    products += height * height;
  }
  if (real(cells) <= most_cells && products <= most_products) {
    cost_ = products / (products_per_visit * visits);
  }
}

void NarrowSolver::eliminate(double ridge) {
  for (size_t i = 0; i < entries_.size; ++i) {
    double* row = row_of(i);
    for (size_t j = firsts_[i]; j < i; ++j) {
      const size_t first = std::max(firsts_[i], firsts_[j]);
      row[j] -= std::transform_reduce(row + first, row + j, row_of(j) + first, 0.0);
      poll(real(j - first + 10));
    }
    double pivot = row[i];
    for (size_t j = firsts_[i]; j < i; ++j) {
      const double multiplier = row[j] * cells_[diagonals_[j]];
      pivot -= multiplier * std::exchange(row[j], multiplier);
    }
    // Rounding must not take a pivot below what the ridge assures.
    pivot = std::max(pivot, ridge * row[i]);
    row[i] = pivot >= std::numeric_limits<double>::min() ? 1 / pivot : 0;
  }
}

}  // namespace fewbits::tensor
