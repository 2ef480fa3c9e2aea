// The kernels of each tier. One runs a transform on a strip of columns, whose work space is a row
// of slots, each as wide as the strip. The other multiplies short shards by a Cauchy matrix.
#pragma once

#include "field/constants.hpp"
#include "linalg/view.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

// It counts as followed by zeros.
struct Shard {
  const uint8_t* data = nullptr;
  size_t size = 0;
};

enum class Action : uint8_t {
  clear,    // target = 0
  assign,   // target = factor source
  add,      // target += factor source
  forward,  // target += factor source, and then source += target
  inverse,  // What undoes `forward`.
  read,     // target = factor (input number `source`)
  write,    // output number `target` = factor source
};

// Its target and source are runs of `count` slots.
struct Step {
  Action action;
  uint16_t factor;
  uint32_t target;
  uint32_t source;
  uint32_t count;
};

struct Transform {
  const Step* steps;
  size_t step_count;
  const Shard* inputs;
  uint8_t* const* outputs;
  // Where all inputs and outputs that have bytes start, in the order of their steps.
  const uint8_t* const* visits;
  size_t visit_count;
  size_t size;  // The bytes of each output.
};

struct TransformKernel {
  // The strip starts `offset` bytes into each shard, and its `width` is a multiple of `unit`.
  void (*run)(const FieldConstants&, const Transform&, size_t offset, size_t width, uint8_t* slots);
  // One step that neither reads nor writes, on slots of any width that hold symbols as shards do.
  void (*step)(const FieldConstants&, Step, size_t width, uint8_t* slots);
  size_t unit;
  double cycles;  // Per byte of a step's target, roughly.
};

struct TransformKernels {
  TransformKernel by_storage[2];
};
FEWBITS_KERNEL_TABLE(TransformKernels, transform_kernels)

// Shards of bytes, each at a point of the field and, unless there are no scales, with a factor.
struct ScaledRows {
  const View& rows;
  const size_t* points;
  const uint8_t* scales;
};

struct ShortKernel {
  // The output at w becomes its scale times the sum of each input at s times that input's
  // scale / (w + s).
  void (*multiply)(const uint8_t* maps, const uint16_t* inverses, const ScaledRows& inputs,
                   const ScaledRows& outputs, uint8_t* room);
  size_t room_per_input;
};
FEWBITS_KERNEL_TABLE(ShortKernel, short_kernel)

}  // namespace fewbits
