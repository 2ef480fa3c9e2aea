// What the tensor bindings share.
#pragma once

#include <numeric>

#include "bindings/borrowed.hpp"
#include "tensor/entries.hpp"

namespace fewbits::bindings {

inline std::vector<size_t> lengths_of(py::handle shape) {
  require(is_list_or_tuple(shape), "expected a tuple of lengths");
  std::vector<size_t> lengths(listed(shape).size());
  std::ranges::transform(listed(shape), lengths.begin(), [](py::handle length) {
    return static_cast<size_t>(short_integer(length).value_or(0));
  });
  return lengths;
}

// The number of coordinates.
inline size_t size_of(std::span<const size_t> shape) {
  const auto is_allowed = [](size_t length) { return 0 < length && length < UINT32_MAX; };
  require(!shape.empty() && std::ranges::all_of(shape, is_allowed),
          "the tensor is empty, or past the size limits");
  return std::reduce(shape.begin(), shape.end());
}

inline tensor::Entries as_entries(py::handle given, size_t size) {
  const auto coordinates = borrowed<uint32_t>(given);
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
