// What the tensor bindings share.
#pragma once

#include <numeric>

#include "bindings/arrays.hpp"
#include "tensor/entries.hpp"

namespace fewbits::bindings {

// The number of coordinates.
inline size_t size_of(std::span<const size_t> shape) {
  const auto is_allowed = [](size_t length) { return 0 < length && length < UINT32_MAX; };
  require(!shape.empty() && std::ranges::all_of(shape, is_allowed),
          "the tensor is empty, or past the size limits");
  return std::reduce(shape.begin(), shape.end());
}

inline tensor::Entries as_entries(const Plain<uint32_t>& coordinates, size_t size) {
  require(coordinates.ndim() == 2 && has_flags(coordinates, aligned), "expected an aligned matrix");
  const tensor::Entries entries{coordinates.data(), static_cast<size_t>(coordinates.shape(0)),
                                static_cast<size_t>(coordinates.shape(1)), size};
  require(entries.modes >= 1 && entries.modes <= tensor::max_modes && entries.rows <= UINT32_MAX &&
              size < UINT32_MAX,
          "the tensor is past the size limits");
  for (size_t i = 0; i < entries.rows; ++i) {
    const std::span<const uint32_t> row = entries.row(i);
    require(row.back() < size && std::ranges::adjacent_find(row, std::greater_equal{}) == row.end(),
            "a row's coordinates must increase, and stay below the size");
  }
  return entries;
}

}  // namespace fewbits::bindings
