// The exact methods of the urn models.
#pragma once

#include <functional>

#include "urns/law.hpp"
#include "urns/precise.hpp"

namespace fewbits::urns {

struct Atom {
  double value;
  double mass;
};

// A law listed value by value, in any order. Values may repeat.
LawPointer table_law(std::vector<Atom> atoms);

// Draws until the first success. Both chances are given, since either may be tiny.
LawPointer geometric_law(double success, double failure);

// The greatest of `count` independent copies of a waiting time.
LawPointer slowest_law(LawPointer each, double count);

// Draws until `distinct` >= 2 of the equally likely types are seen.
LawPointer collector_law(int64_t types, int64_t distinct);

// The number seen in `draws` >= 2 draws from `types` >= 2.
LawPointer occupancy_law(Precise types, double draws);

// Draws up to and including the first that repeats one of `types` >= 2.
LawPointer birthday_law(Precise types);

// A waiting time's pmf and tails at one value.
struct Chances {
  double mass;
  Tails tails;
};

// Rounds until `distinct` types are seen, for 1 < group < distinct <= types. `series` gives the
// rounds for which inclusion and exclusion need extended precision.
LawPointer group_law(int64_t types, int64_t distinct, int64_t group,
                     std::function<Chances(double)> series);

// `count` types that each have this probability.
struct Kind {
  double rate;
  double count;
};

// Draws until `distinct` >= 2 types are seen. The rates ascend, and sum to less than 1 if some
// draws are of no use. `wait` is the mean wait for the rarest of the commonest `distinct` types.
LawPointer weighted_law(std::vector<Kind> kinds, double distinct, double wait);

}  // namespace fewbits::urns
