// A collector's weights, as probabilities and as kinds of types that are alike.
#pragma once

#include "urns/laws.hpp"

namespace fewbits::urns {

// Positive weights in ascending order, over their sum. Each stays positive.
void find_chances(std::span<const double> weights, double* chances);

// The law of how many of these independent events occur: one more number than there are events.
void count_events(std::span<const double> chances, double* law);

// The types of which a copy is wanted, by probability and then by copies.
struct Kinds {
  // Each entry of `chances` and `needs` stands for `each` types, of which `goal` must complete.
  Kinds(std::span<const double> chances, std::span<const int64_t> needs, int64_t each,
        int64_t goal);

  std::vector<Kind> kinds;
  std::vector<double> copies;  // Of each kind.
  int64_t types = 0;
  int64_t distinct;  // How many of them must complete.
  int64_t most_copies = 0;
  double useful = 0;  // The chances that a draw is of one of them, and that it is not.
  double wasted = 0;
  double wait = 0;  // The mean wait for the rarest of the commonest `distinct` types.
};

}  // namespace fewbits::urns
