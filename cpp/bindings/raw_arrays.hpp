// NumPy's arrays without pybind11's wrappers, for calls in which every nanosecond shows.
#pragma once

#include "bindings/common.hpp"
#include "bindings/direct.hpp"

namespace fewbits::bindings {

// The fields of what is known to be an array.
inline const py::detail::PyArray_Proxy& raw(py::handle array) {
  return *py::detail::array_proxy(array.ptr());
}

inline std::span<const py::ssize_t> extents_of(py::handle array) {
  return {raw(array).dimensions, static_cast<size_t>(raw(array).nd)};
}

inline uint8_t* data_of(py::handle array) { return reinterpret_cast<uint8_t*>(raw(array).data); }

inline bool is_contiguous(py::handle array) {
  return (raw(array).flags & contiguous) == contiguous;
}

inline bool is_plain_array(py::handle object) {
  return Py_TYPE(object.ptr()) == numpy().PyArray_Type_;
}

inline py::array as_array(py::handle array) { return py::reinterpret_borrow<py::array>(array); }

template <class T>
PyObject* dtype_of() {
  static PyObject* const dtype = py::dtype::of<T>().release().ptr();
  return dtype;
}

// A view of `array` without its first `skipped` axes, from `offset` bytes on. `dtype` is no wider.
inline py::object new_view(PyTypeObject* type, py::handle array, PyObject* dtype, int skipped = 0,
                           ptrdiff_t offset = 0) {
  const auto& source = raw(array);
  py::object view = owned(numpy().PyArray_NewFromDescr_(
      type, Py_NewRef(dtype), source.nd - skipped, source.dimensions + skipped,
      source.strides + skipped, source.data + offset, source.flags, nullptr));
  if (numpy().PyArray_SetBaseObject_(view.ptr(), array.inc_ref().ptr()) != 0) {
    throw py::error_already_set();
  }
  return view;
}

inline py::object new_view(PyTypeObject* type, py::handle array) {
  return new_view(type, array, raw(array).descr);
}

// The value of one of Python's own integers, if it is short.
inline std::optional<py::ssize_t> short_integer(py::handle object) {
  if (!PyLong_CheckExact(object.ptr())) return std::nullopt;
  int overflow = 0;
  const py::ssize_t value = PyLong_AsLongAndOverflow(object.ptr(), &overflow);
  return overflow == 0 ? std::optional(value) : std::nullopt;
}

// Where such an integer points along an axis, if it is in range.
inline std::optional<py::ssize_t> position_in(py::handle index, py::ssize_t extent) {
  const std::optional<py::ssize_t> value = short_integer(index);
  if (!value || *value < -extent || *value >= extent) return std::nullopt;
  return *value < 0 ? *value + extent : *value;
}

inline bool is_list_or_tuple(py::handle value) {
  return PyList_CheckExact(value.ptr()) || PyTuple_CheckExact(value.ptr());
}

// Of a list or tuple. Valid until any Python code runs.
inline Arguments listed(py::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}

}  // namespace fewbits::bindings
