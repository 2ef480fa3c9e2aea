// The record of an elimination.
#pragma once

#include <vector>

#include "runtime/basics.hpp"

namespace fewbits {

// Row `i` was exchanged with row `source`, and divided by its entry `divisor` in `column`.
struct Step {
  size_t column;
  size_t source;
  uint64_t divisor;
};

using Steps = std::vector<Step>;

}  // namespace fewbits
