// The kernel of each tier that runs a transform on a strip of columns. The strip's work space is a
// row of slots, each as wide as the strip.
#pragma once

#include "field/constants.hpp"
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
  size_t unit;
  double cycles;  // Per byte of a step's target, roughly.
};

struct TransformKernels {
  TransformKernel by_storage[2];
};
FEWBITS_KERNEL_TABLE(TransformKernels, transform_kernels)

}  // namespace fewbits
