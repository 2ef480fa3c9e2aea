// The kernels of each tier that cut rows of GF(2^m) into slices: slice i packs every element's bit
// i.
#pragma once

#include "linalg/view.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

// The rows of `slices` are the slices of one row of `count` elements.
struct Slicer {
  // The slices start on a word, and have the elements' order.
  void (*cut_in_order)(const View& slices, const uint8_t* elements, size_t count);
  // These two are faster. They shuffle each group of elements, so slices hold whole groups.
  void (*cut)(const View& slices, const uint8_t* elements, size_t count);
  // Sets the elements, or adds to them.
  void (*join)(uint8_t* elements, size_t count, const View& slices, bool adds);
};

struct Slicers {
  Slicer by_storage[4];
  size_t group;  // So many elements fill a vector of each slice.
};
FEWBITS_KERNEL_TABLE(Slicers, slicers)

}  // namespace fewbits
