// Products with a Cauchy matrix 1 / (w + s), by additive Fourier transforms.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "erasure/kernels.hpp"
#include "field/field.hpp"

namespace fewbits {

// A shard, at a point of the field, with a factor of its own.
template <class Bytes>
struct Placed {
  size_t point;
  uint16_t scale;
  Bytes bytes;
};

// How a transform cuts up its work.
struct TransformShape {
  size_t levels;        // Points go in cosets of 2^levels.
  size_t width;         // The bytes in a strip.
  size_t most_threads;  // Each has work space of its own.
};

// The quickest shape for shards of `size` bytes at these points, in increasing order. There is none
// if the plain product is quicker, or if all need more work space than `most_bytes`.
std::optional<TransformShape> choose_transform(const Field& field, std::span<const size_t> inputs,
                                               std::span<const size_t> outputs, size_t size,
                                               size_t most_bytes = size_limit);

// The output at w becomes its scale times the sum of each input at s times that input's
// scale / (w + s). Both lists are in increasing order, and no point is in both. Outputs have `size`
// bytes, and inputs at most that many.
void run_transform(const Field& field, TransformShape shape, std::span<const Placed<Shard>> inputs,
                   std::span<const Placed<uint8_t*>> outputs, size_t size);

// The same for inputs at 0, 1, ... and row i of `out` at `first_output + i`, with no scales, where
// lists would outweigh the shards. It keeps none, and its slots take `most_bytes`, or one symbol
// each if that is more. `out` is in bytes.
void run_narrow_transform(const Field& field, size_t input_count,
                          const std::function<Shard(size_t)>& input, size_t first_output,
                          const View& out, size_t most_bytes);

}  // namespace fewbits
