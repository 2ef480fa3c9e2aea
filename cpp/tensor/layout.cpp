#include "tensor/layout.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace fewbits::tensor {
namespace {

// The least and greatest live item of each mode; none if a mode has no live one.
template <class T>
std::vector<std::pair<T, T>> live_ranges(Lengths shape, const bool* live, const T* items) {
  std::vector<std::pair<T, T>> ranges;
  for (const size_t length : shape) {
    const bool* first = std::find(live, live + length, true);
    if (first == live + length) return {};
    T least = items[first - live];
    T most = least;
    for_each_polled(length, 2, [&](size_t j) {
      if (!live[j]) return;
      least = std::min(least, items[j]);
      most = std::max(most, items[j]);
    });
    ranges.emplace_back(least, most);
    live += length;
    items += length;
  }
  return ranges;
}

}  // namespace

void list_entries(Lengths shape, std::span<const bool> flags, int64_t* indices) {
  const size_t width = shape.back();
  std::vector<size_t> leading(shape.size() - 1);
  for (size_t first = 0; first < flags.size(); first += width) {
    for_each_polled(width, 4 * real(shape.size()), [&](size_t last) {
      if (!flags[first + last]) return;
      for (const size_t index : leading) *indices++ = static_cast<int64_t>(index);
      *indices++ = static_cast<int64_t>(last);
    });
    for (size_t mode = leading.size(); mode-- > 0;) {
      if (++leading[mode] < shape[mode]) break;
      leading[mode] = 0;
    }
  }
}

double largest_sum(Lengths shape, const bool* live, const double* terms) {
  double lowest = 0;
  double highest = 0;
  for (const auto& [least, most] : live_ranges(shape, live, terms)) {
    lowest += least;
    highest += most;
  }
  return std::max(highest, -lowest);
}

void balance(Lengths shape, const bool* live, const bool* zero, double* mantissas,
             int64_t* exponents) {
  for_each_polled(std::reduce(shape.begin(), shape.end()), 10, [=](size_t j) {
    int shift = 0;
    const double dead = zero[j] ? 0 : std::numeric_limits<double>::quiet_NaN();
    mantissas[j] = live[j] ? std::frexp(mantissas[j], &shift) : dead;
    exponents[j] = live[j] ? exponents[j] + shift : 0;
  });
  const auto ranges = live_ranges(shape, live, exponents);
  const auto centre = [&](size_t mode) { return (ranges[mode].first + ranges[mode].second) >> 1; };
  int64_t unshared = 0;
  for (size_t mode = 0; mode < ranges.size(); ++mode) unshared += centre(mode);
  for (size_t mode = 0; mode < ranges.size(); ++mode) {
    const auto modes_left = static_cast<int64_t>(ranges.size() - mode);
    const int64_t share = unshared / modes_left + (unshared % modes_left > 0 ? 1 : 0);
    unshared -= share;
    for (size_t j = 0; j < shape[mode]; ++j) exponents[j] += live[j] ? share - centre(mode) : 0;
    live += shape[mode];
    exponents += shape[mode];
  }
}

}  // namespace fewbits::tensor
