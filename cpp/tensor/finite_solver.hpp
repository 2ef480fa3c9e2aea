// The entries' equations over finite fields: the signs, and which entries are determined.
#pragma once

#include "tensor/peeling.hpp"

namespace fewbits::tensor {

// Both are by coordinate.
struct NullSpace {
  // 64 random null vectors over GF(2), or one modulo a prime. The seed is fixed.
  std::vector<uint64_t> sample;
  // Any values of these coordinates extend to exactly one null vector.
  std::vector<uint8_t> is_free;
};

struct Signs {
  std::vector<uint8_t> is_negative;  // By coordinate; it fits a largest independent set of rows.
  std::vector<size_t> contradicted;  // The rows that it does not fit.
  NullSpace null_space;
  size_t eliminations = 0;
};

Signs solve_signs(const Peeling& peeling, std::span<const uint8_t> is_negative);

// Modulo a prime between 2^32 and 2^63. A core that is known to have full rank needs no
// elimination.
NullSpace null_residues(const Peeling& peeling, uint64_t prime, bool eliminate);

}  // namespace fewbits::tensor
