// Presents operands of any strides to the elementwise kernels as contiguous runs.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "field/elementwise.hpp"

namespace fewbits {

inline constexpr size_t max_axes = 64;
using Strides = std::array<ptrdiff_t, max_axes>;

// An operand, with a stride of 0 along each axis that it is broadcast over.
struct Source {
  const uint8_t* data;
  size_t element_size;
  bool is_aligned;
  bool may_be_scalar;  // Whether the work takes one element in place of a run of its copies.
  Strides strides;
};

// One or two operands of one shape, and a result without gaps.
class Broadcast {
 public:
  using Work = std::function<void(uint8_t* out, Operand a, Operand b, size_t count)>;

  // The result's axes are in the order of `layout`, if that is given, and else of the operands.
  // `shape` has no zero, and its product has been checked against the size limit.
  Broadcast(std::span<const ptrdiff_t> shape, std::span<Source> sources, const ptrdiff_t* layout);

  [[nodiscard]] const Strides& result_strides() const { return result_strides_; }
  [[nodiscard]] size_t count() const { return count_; }
  // Whether the kernels can take the operands whole.
  [[nodiscard]] bool is_flat() const;
  // Whether writing the result at `out` changes no element that is still to be read.
  [[nodiscard]] bool is_safe_target(const uint8_t* out) const;

  // Runs `work` once if flat and not `in_pieces`. `cycles` is a rough cost per element.
  void run(uint8_t* out, bool in_pieces, double cycles, const Work& work) const;

 private:
  enum class Access : uint8_t { contiguous, scalar, gathered };

  [[nodiscard]] bool is_contiguous(const Source& source, size_t axes) const;
  [[nodiscard]] Access access_to(const Source& source, size_t axes) const;
  [[nodiscard]] ptrdiff_t offset_of(const Source& source, size_t position) const;
  void gather(const Source& source, size_t first, size_t count, uint8_t* target) const;

  // These, and the sources' strides, run from the fastest axis. Axes are merged where they can be.
  std::span<Source> sources_;
  std::array<size_t, max_axes> shape_;
  size_t axes_ = 0;
  size_t count_ = 1;
  Strides result_strides_;
};

}  // namespace fewbits
