// The order of work when elimination looks ahead.
#pragma once

#include <functional>

#include "runtime/basics.hpp"

namespace fewbits {

// Columns go in blocks, of which the first `turns` are stretches. In turn t, block t is factored
// and then applied to each block after it.
struct LookAhead {
  size_t turns;
  size_t blocks;
  std::function<void(size_t turn)> factor;
  std::function<void(size_t turn, size_t first_block, size_t end_block)> apply;
};

// The first block is already factored.
void run_ahead(const LookAhead& work, size_t threads);

}  // namespace fewbits
