#include "tensor/determinacy.hpp"

#include <functional>
#include <numeric>

namespace fewbits::tensor {

std::span<const uint32_t> anchor_of(const Peeling& peeling) {
  const auto& steps = peeling.inner.empty() ? peeling.fringe : peeling.inner;
  return steps.empty() ? std::span<const uint32_t>() : peeling.entries.row(steps.front().row);
}

bool is_tied(const Peeling& peeling, const Signs& signs) {
  const auto& is_free = signs.null_space.is_free;
  return std::inner_product(is_free.begin(), is_free.end(), peeling.is_live.begin(), size_t{0}) <
         peeling.entries.modes;
}

bool has_deficient_core(const Peeling& peeling, const Signs& signs) {
  return std::ranges::any_of(peeling.core,
                             [&](uint32_t j) { return signs.null_space.is_free[j] != 0; });
}

Determinacy determine(const Peeling& peeling, const Signs& signs, uint64_t prime, bool positive) {
  Determinacy found{signs.null_space.is_free, signs.null_space.sample, {}};
  if (is_tied(peeling, signs)) {
    found.residues.resize(peeling.entries.size);
  } else {
    NullSpace rational = null_residues(peeling, prime, has_deficient_core(peeling, signs));
    found.residues = std::move(rational.sample);
    if (positive) found.is_free = rational.is_free;
    // With equal ranks, a combination of rows over the rationals is one over GF(2) too.
    if (std::ranges::count(rational.is_free, 0) == std::ranges::count(found.is_free, 0)) {
      std::ranges::fill(found.sign_words, 0);
    }
  }
  std::ranges::transform(found.is_free, peeling.is_live, found.is_free.begin(), std::bit_and{});
  for (const uint32_t j : anchor_of(peeling)) found.is_free[j] = 0;
  return found;
}

}  // namespace fewbits::tensor
