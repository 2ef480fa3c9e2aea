// Clean input, recognised and converted without NumPy's discovery of types and shapes.
#pragma once

#include <algorithm>

#include "bindings/common.hpp"
#include "bindings/direct.hpp"

namespace fewbits::bindings {

void bind_input(py::module_& module);

// Whether it is an int, a float, or NumPy's 64-bit form of one, that the type holds exactly.
bool read_number(PyObject* object, int64_t& number);
bool read_number(PyObject* object, double& number);

// Whether no value is NaN or above `limit` in magnitude.
bool all_at_most(std::span<const double> values, double limit);

// The object, if it is a contiguous array of no subclass, or what `plain_array` makes of a list or
// a tuple; if its items are of type T, which is int64_t or double.
template <class T>
std::optional<py::array> clean_array(py::handle object);

template <size_t Size>
struct Text {
  char letters[Size];

  // NOLINTNEXTLINE(misc-explicit-constructor): a literal is the template argument.
  constexpr Text(const char (&text)[Size]) { std::copy_n(text, Size, letters); }
};

// The one string with this text in source code. It is never freed.
template <Text text>
py::handle interned() {
  static const py::handle string = owned(PyUnicode_InternFromString(text.letters)).release();
  return string;
}

// A dict's item, or null.
inline py::object item_of(const py::object& dict, py::handle key) {
  PyObject* item = nullptr;
  if (PyDict_GetItemRef(dict.ptr(), key.ptr(), &item) < 0) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(item);
}

}  // namespace fewbits::bindings
