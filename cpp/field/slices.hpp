// The kernels of each tier that cut rows of GF(2^m) into slices: slice i packs every element's bit
// i.
#pragma once

#include "linalg/view.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

// The rows of `slices` are the slices of one row of elements. They start on a word.
struct Slicer {
  void (*cut)(const View& slices, const uint8_t* elements);
  // Sets the elements, or adds to them.
  void (*join)(uint8_t* elements, const View& slices, bool adds);
};

struct Slicers {
  Slicer by_storage[4];
};
FEWBITS_KERNEL_TABLE(Slicers, slicers)

}  // namespace fewbits
