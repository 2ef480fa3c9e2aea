// Which entries the nonzero ones determine.
#pragma once

#include "tensor/finite_solver.hpp"

namespace fewbits::tensor {

// All are by coordinate. An entry of live coordinates is determined if every null vector sums to
// zero over them.
struct Determinacy {
  std::vector<uint8_t> is_free;      // Live, and still in need of an equation.
  std::vector<uint64_t> sign_words;  // Null vectors over GF(2), unless they add nothing.
  std::vector<uint64_t> residues;    // A null vector modulo the prime.
};

// A row whose coordinates are all free but one; empty if there are no rows.
std::span<const uint32_t> anchor_of(const Peeling& peeling);

// Any design leaves free the scale of all modes but one. Whether that is all.
bool is_tied(const Peeling& peeling, const Signs& signs);

// Full rank over GF(2) implies full rank over the rationals, and then the core needs no
// elimination.
bool has_deficient_core(const Peeling& peeling, const Signs& signs);

// The prime is unused if the design is tied. With `positive`, the signs need no equations.
Determinacy determine(const Peeling& peeling, const Signs& signs, uint64_t prime, bool positive);

}  // namespace fewbits::tensor
