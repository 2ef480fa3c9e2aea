// A product in GF(2^m) as few products in GF(2), each of two sums of bits. No step needs the bits
// to commute, so they may be matrices.
#pragma once

#include <vector>

#include "field/field.hpp"

namespace fewbits {

// A stage multiplies the sums of the same slices of both operands, and adds that to a running sum,
// which is then added to some slices of the result. Each set is the bits of a word.
struct Stage {
  uint64_t factors;
  uint64_t targets;
};

std::vector<Stage> stages_of(const Field& field);
double rough_stage_count(const Field& field);

}  // namespace fewbits
