// The kernels of each tier for packed bits.
#pragma once

#include "linalg/product_kernel.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

// Moves the chosen bits of a word together in six shifts. A bit that must travel d places takes the
// shifts that d's binary digits name, smallest first, and never meets another.
struct BitMoves {
  static constexpr size_t stages = 6;
  uint64_t chosen;
  uint64_t movers[stages];  // Where the bits that take each shift stand before it.
};

struct BitKernels {
  // `b` and `c` start on a word, and `c` is updated by whole words. Or they lie within one word,
  // from the same bit to its end, and `c` is added to.
  ProductKernel product;
  // XORs `pivot` into each of the words that has bit `column`.
  void (*clear_column)(uint64_t* words, size_t count, uint64_t pivot, size_t column);
  // In place on each word; `scatter` undoes `gather`.
  void (*gather)(uint64_t* words, size_t count, const BitMoves& moves);
  void (*scatter)(uint64_t* words, size_t count, const BitMoves& moves);
  // `target` ^= `source`, over `size` bytes.
  void (*add_row)(uint8_t* target, const uint8_t* source, size_t size);
  // Packs `count` bytes, and says whether all were 0 or 1.
  bool (*pack)(uint64_t* words, const uint8_t* bytes, size_t count);
  void (*unpack)(uint8_t* bytes, const uint64_t* words, size_t count);
  // Both start on a word.
  void (*transpose)(const View& target, const View& source);
};
FEWBITS_KERNEL_TABLE(BitKernels, bit_kernels)

}  // namespace fewbits
