#include "bindings/input.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "bindings/raw_arrays.hpp"

namespace fewbits::bindings {
namespace {

using Extents = std::span<const py::ssize_t>;

constexpr double largest_exact = 0x1p53 - 1;
constexpr double most_entries = 0x1p26;  // A conversion holds the GIL and does not poll.
constexpr py::ssize_t few_entries = 512;

PyTypeObject* numpy_integer = nullptr;
PyTypeObject* numpy_float = nullptr;

bool is_integer(PyObject* object) {
  return PyLong_CheckExact(object) || Py_TYPE(object) == numpy_integer;
}

bool is_float(PyObject* object) {
  return PyFloat_CheckExact(object) || Py_TYPE(object) == numpy_float;
}

template <class T>
PyTypeObject* scalar_type() {
  return reinterpret_cast<PyTypeObject*>(
      py::object(py::dtype::of<T>().attr("type")).release().ptr());
}

// The object, if it is a contiguous array of no subclass.
std::optional<py::array> as_contiguous(PyObject* object) {
  if (!is_plain_array(object) || !is_contiguous(object)) return {};
  return as_array(object);
}

template <class T>
bool holds(const py::array& array) {
  const py::dtype dtype = array.dtype();
  return dtype.num() == py::dtype::num_of<T>() && dtype.byteorder() != '>';
}

template <class T>
bool read_nest(PyObject* object, Extents shape, T*& out) {
  if (shape.empty()) return read_number(object, *out++);
  if (!is_list_or_tuple(object)) {
    const auto array = as_contiguous(object);
    if (!array || !holds<T>(*array) || !std::ranges::equal(shape_of(*array), shape)) return false;
    const std::span values(static_cast<const T*>(array->data()),
                           static_cast<size_t>(array->size()));
    out = std::ranges::copy(values, out).out;
    if constexpr (std::is_floating_point_v<T>) return all_at_most(values, largest_exact);
    return true;
  }
  const Arguments items = listed(object);
  if (std::ssize(items) != shape[0]) return false;
  if (shape.size() == 1) {
    return std::ranges::all_of(items, [&](PyObject* item) { return read_number(item, *out++); });
  }
  return std::ranges::all_of(
      items, [&](PyObject* item) { return read_nest(item, shape.subspan(1), out); });
}

// None if the nest is not one of such numbers.
template <class T>
py::object converted(PyObject* nest, Extents shape) {
  py::object array = new_array(numpy().PyArray_Type_, dtype_of<T>(), shape);
  auto* out = reinterpret_cast<T*>(data_of(array));
  if (read_nest(nest, shape, out)) return array;
  return py::none();
}

py::object from_nest(PyObject* nest) {
  std::array<py::ssize_t, 8> extents{};
  size_t axes = 0;
  PyObject* first = nest;
  for (; is_list_or_tuple(first) && axes < extents.size();
       first = PySequence_Fast_ITEMS(first)[0]) {
    extents[axes] = PySequence_Fast_GET_SIZE(first);
    if (extents[axes++] == 0) return py::none();
  }
  bool may_be_integers = is_integer(first);
  if (!may_be_integers && !is_float(first)) {
    const auto row = as_contiguous(first);
    if (!row || axes + static_cast<size_t>(row->ndim()) > extents.size()) return py::none();
    for (const py::ssize_t extent : shape_of(*row)) extents[axes++] = extent;
    may_be_integers = holds<int64_t>(*row);
    if (!may_be_integers && !holds<double>(*row)) return py::none();
  }
  const Extents shape(extents.data(), axes);
  double entries = 1;
  for (const py::ssize_t extent : shape) entries *= static_cast<double>(extent);
  if (entries == 0 || entries > most_entries) return py::none();
  if (may_be_integers) {
    py::object integers = converted<int64_t>(nest, shape);
    if (!integers.is_none()) return integers;
  }
  return converted<double>(nest, shape);
}

PyObject* plain_array(PyObject* /*module*/, PyObject* nest) {
  return translated([nest] { return from_nest(nest); });
}

PyObject* reals_within(PyObject* /*module*/, PyObject* const* arguments, py::ssize_t count) {
  const auto array = count == 2 ? as_contiguous(arguments[0]) : std::nullopt;
  if (!array || !holds<double>(*array)) Py_RETURN_FALSE;
  const double limit = PyFloat_AsDouble(arguments[1]);
  if (limit == -1 && PyErr_Occurred() != nullptr) return nullptr;
  bool is_within = false;
  {
    const std::span values(static_cast<const double*>(array->data()),
                           static_cast<size_t>(array->size()));
    std::optional<py::gil_scoped_release> release;
    if (values.size() > size_t{1} << 16) release.emplace();
    is_within = all_at_most(values, limit);
  }
  return PyBool_FromLong(static_cast<long>(is_within));
}

template <class T>
PyObject* greatest(const py::array& array, bool is_signed) {
  const std::span values(static_cast<const T*>(array.data()), static_cast<size_t>(array.size()));
  T most = 0;
  for (const T value : values) most = std::max(most, value);
  if (is_signed && std::countl_zero(most) == 0) Py_RETURN_NONE;
  return PyLong_FromUnsignedLongLong(most);
}

PyObject* greatest_of_few(PyObject* /*module*/, PyObject* object) {
  const auto array = as_contiguous(object);
  if (!array || array->size() > few_entries) Py_RETURN_NONE;
  const py::dtype dtype = array->dtype();
  const bool is_signed = dtype.kind() == 'i';
  if ((!is_signed && dtype.kind() != 'u') || dtype.byteorder() == '>') Py_RETURN_NONE;
  if (dtype.itemsize() == 1) return greatest<uint8_t>(*array, is_signed);
  if (dtype.itemsize() == 2) return greatest<uint16_t>(*array, is_signed);
  if (dtype.itemsize() == 4) return greatest<uint32_t>(*array, is_signed);
  return greatest<uint64_t>(*array, is_signed);
}

}  // namespace

bool read_number(PyObject* object, int64_t& number) {
  if (!is_integer(object)) return false;
  const auto* integer = reinterpret_cast<const PyLongObject*>(object);
  int overflow = 0;
  number = PyLong_CheckExact(object) && PyUnstable_Long_IsCompact(integer) != 0
               ? PyUnstable_Long_CompactValue(integer)
               : PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0;
}

bool read_number(PyObject* object, double& number) {
  int64_t integer = 0;
  if (!is_float(object) && !read_number(object, integer)) return false;
  number = is_float(object) ? PyFloat_AS_DOUBLE(object) : static_cast<double>(integer);
  return !(std::abs(number) > largest_exact);
}

template <class T>
std::optional<py::array> clean_array(py::handle object) {
  const auto array = is_list_or_tuple(object.ptr()) ? as_contiguous(from_nest(object.ptr()).ptr())
                                                    : as_contiguous(object.ptr());
  return array && holds<T>(*array) ? array : std::nullopt;
}

template std::optional<py::array> clean_array<int64_t>(py::handle);
template std::optional<py::array> clean_array<double>(py::handle);

bool all_at_most(std::span<const double> values, double limit) {
  // Magnitudes, NaN last, are in the order of their bits, and subtraction vectorises on any tier.
  const auto most = std::bit_cast<uint64_t>(std::abs(limit));
  uint64_t borrows = 0;
  for (const double value : values) borrows |= most - std::bit_cast<uint64_t>(std::abs(value));
  return limit >= 0 && borrows >> 63 == 0;
}

void bind_input(py::module_& module) {
  numpy_integer = scalar_type<int64_t>();
  numpy_float = scalar_type<double>();
  static std::array<PyMethodDef, 4> functions{{
      {"plain_array", plain_array, METH_O, nullptr},
      {"reals_within", _PyCFunction_CAST(reals_within), METH_FASTCALL, nullptr},
      {"greatest_of_few", greatest_of_few, METH_O, nullptr},
  }};
  if (PyModule_AddFunctions(module.ptr(), functions.data()) != 0) throw py::error_already_set();
}

}  // namespace fewbits::bindings
