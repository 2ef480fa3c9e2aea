// Typed arrays as arguments.
#pragma once

#include "bindings/common.hpp"

namespace fewbits::bindings {

// Bind it with `exact`, so that nothing is cast on the way in.
template <class T>
using Plain = py::array_t<T, contiguous>;
using Reals = Plain<double>;

inline py::arg exact(const char* name) { return py::arg(name).noconvert(); }

template <class Values>
auto to_array(const Values& values) {
  return Plain<typename Values::value_type>(static_cast<py::ssize_t>(values.size()), values.data());
}

template <class T>
std::span<const T> items_of(const Plain<T>& array) {
  require(has_flags(array, aligned), "expected an aligned array");
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class T>
std::span<const T> as_span(const Plain<T>& array, size_t size) {
  require(array.ndim() == 1 && static_cast<size_t>(array.size()) == size,
          "expected a vector of matching length");
  return items_of(array);
}

}  // namespace fewbits::bindings
