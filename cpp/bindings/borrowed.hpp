// Typed arrays from handles. As an argument, pybind11's array_t first allocates an empty array,
// which takes longer than a small call's work.
#pragma once

#include <algorithm>
#include <cmath>

#include "bindings/arrays.hpp"
#include "bindings/input.hpp"
#include "bindings/raw_arrays.hpp"

namespace fewbits::bindings {

template <class T>
Plain<T> borrowed(py::handle array) {
  require(py::isinstance<Plain<T>>(array), "expected a contiguous array of another dtype");
  return py::reinterpret_borrow<Plain<T>>(array);
}

// For an array that an object keeps, since unpickling may leave it at any address.
template <class T>
Plain<T> realigned(py::handle array) {
  return borrowed<T>(contiguous_copy(borrowed<T>(array)));
}

template <class T>
std::span<const T> vector_of(py::handle array, size_t size) {
  return as_span(borrowed<T>(array), size);
}

// An uninitialised array, of a size that needs no check.
template <class T>
Plain<T> fresh(std::span<const py::ssize_t> shape) {
  return py::reinterpret_steal<Plain<T>>(
      new_array(numpy().PyArray_Type_, dtype_of<T>(), shape).release());
}

template <class T>
Plain<T> fresh(size_t size) {
  return fresh<T>(std::array{static_cast<py::ssize_t>(size)});
}

template <class T, class Range, class Projection = std::identity>
Plain<T> array_of(const Range& items, Projection projection = {}) {
  auto array = fresh<T>(items.size());
  std::ranges::transform(
      items, array.mutable_data(), [](auto x) { return static_cast<T>(x); }, projection);
  return array;
}

// A new array of int64_t or double, from a short array or nest of lists of either. Floats become
// integers only if they are whole.
template <class T>
std::optional<Plain<T>> few_numbers(py::handle object) {
  constexpr py::ssize_t most = 1024;
  const bool is_array = is_plain_array(object);
  if (is_array ? as_array(object).size() > most
               : !is_list_or_tuple(object) || std::ssize(listed(object)) > most) {
    return {};
  }
  const py::object packed =
      is_array ? contiguous_copy(as_array(object)) : py::reinterpret_borrow<py::object>(object);
  const auto convert = [&]<class Given>(Given) -> std::optional<Plain<T>> {
    const auto given = clean_array<Given>(packed);
    if (!given || given->size() > most) return {};
    if (std::is_same_v<Given, T> && !given->is(object)) {
      return py::reinterpret_borrow<Plain<T>>(*given);
    }
    const std::span values(static_cast<const Given*>(given->data()),
                           static_cast<size_t>(given->size()));
    if constexpr (std::is_integral_v<T> && !std::is_integral_v<Given>) {
      const auto is_whole = [](double x) { return std::abs(x) < 0x1p63 && x == std::floor(x); };
      if (!std::ranges::all_of(values, is_whole)) return {};
    }
    auto array = fresh<T>(shape_of(*given));
    std::ranges::transform(values, array.mutable_data(), [](Given x) { return static_cast<T>(x); });
    return array;
  };
  if (auto array = convert(T{})) return array;
  return convert(std::conditional_t<std::is_integral_v<T>, double, int64_t>{});
}

}  // namespace fewbits::bindings
