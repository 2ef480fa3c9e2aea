#include "privacy/composition.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/parallel.hpp"

namespace fewbits::privacy {

Precision relative_precision(std::span<const double> multipliers) {
  const auto is_valid = [](double value) { return value > 0 && std::isfinite(value); };
  if (multipliers.empty() || !std::ranges::all_of(multipliers, is_valid)) return {0, 0, 0};
  const double least = std::ranges::min(multipliers);

  // Each term is below 1. It is cut into two whole numbers, whose sums lose nothing.
  constexpr double unit = 0x1p62;
  uint128_t high = 0;
  uint128_t low = 0;
  size_t ties = 0;
  for (size_t i = 0; i < multipliers.size(); ++i) {
    if (i % 4096 == 0) poll(8 * 4096);
    if (multipliers[i] == least) {
      ++ties;
      continue;
    }
    const double ratio = least / multipliers[i];
    const double term = ratio * ratio * unit;
    const auto whole = static_cast<int64_t>(term);
    high += static_cast<uint64_t>(whole);
    low +=
        static_cast<uint64_t>(static_cast<int64_t>((term - static_cast<double>(whole)) * unit) + 1);
  }
  // The factor covers three roundings in each term, and three here.
  const double sum = (static_cast<double>(high) + static_cast<double>(low) / unit) / unit;
  return {least, ties, sum * (1 + 0x1p-50)};
}

}  // namespace fewbits::privacy
