#include "bindings/elements.hpp"

#include <algorithm>
#include <cstring>

#include "bindings/field_array.hpp"
#include "bindings/raw_arrays.hpp"
#include "field/broadcast.hpp"

namespace fewbits::bindings {
namespace {

constexpr size_t items_between_checks = size_t{1} << 20;

py::handle numpy_integer;  // Set when the module is imported.

// The shape that the first item at each depth implies.
Shape leading_shape(py::handle values) {
  Shape shape;
  for (; is_list_or_tuple(values) && shape.size() <= max_axes;
       values = PySequence_Fast_GET_ITEM(values.ptr(), 0)) {
    shape.push_back(PySequence_Fast_GET_SIZE(values.ptr()));
    if (shape.back() == 0) return shape;
  }
  if (py::isinstance<py::array>(values)) {
    const auto rest = shape_of(py::reinterpret_borrow<py::array>(values));
    shape.insert(shape.end(), rest.begin(), rest.end());
  }
  return shape;
}

// Each method says whether all that it met were elements, in the expected shape.
template <class T>
struct Reader {
  uint64_t largest;
  PyTypeObject* array_type;
  PyTypeObject* integer_type;
  uint8_t* next;
  size_t items = 0;

  bool read(PyObject* value, std::span<const py::ssize_t> shape) {
    if (shape.empty() && PyLong_Check(value)) return read_integer(value);
    if (is_list_or_tuple(value)) {
      return !shape.empty() && read_sequence(py::reinterpret_borrow<py::object>(value), shape);
    }
    if (Py_TYPE(value) == array_type ||
        Py_TYPE(value) == py::detail::npy_api::get().PyArray_Type_) {
      return read_array(py::reinterpret_borrow<py::array>(value), shape);
    }
    if (!shape.empty() || PyObject_TypeCheck(value, integer_type) == 0) return false;
    const auto integer = py::reinterpret_steal<py::object>(PyNumber_Index(value));
    if (!integer) PyErr_Clear();
    return integer && read_integer(integer.ptr());
  }

  bool read_integer(PyObject* integer) {
    const uint64_t value = PyLong_AsUnsignedLong(integer);
    if (value == ~uint64_t{0} && PyErr_Occurred() != nullptr) {
      PyErr_Clear();
      return false;
    }
    store(next, static_cast<T>(value));
    next += sizeof(T);
    return value <= largest;
  }

  // A signal handler may change a list, so it is owned here and measured before each item.
  bool read_sequence(const py::object& sequence, std::span<const py::ssize_t> shape) {
    for (py::ssize_t i = 0; PySequence_Fast_GET_SIZE(sequence.ptr()) == shape[0]; ++i) {
      if (i == shape[0]) return true;
      PyObject* item = PySequence_Fast_GET_ITEM(sequence.ptr(), i);
      const bool is_leaf = shape.size() == 1 && PyLong_CheckExact(item);
      if (!(is_leaf ? read_integer(item) : read(item, shape.subspan(1)))) return false;
      if (++items >= items_between_checks) {
        items = 0;
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      }
    }
    return false;
  }

  bool read_array(const py::array& array, std::span<const py::ssize_t> shape) {
    if (!has_flags(array, contiguous) || !holds_unsigned(array, sizeof(T)) ||
        !std::ranges::equal(shape_of(array), shape)) {
      return false;
    }
    const auto count = static_cast<size_t>(array.size());
    std::memcpy(next, array.data(), count * sizeof(T));
    T greatest = 0;
    for (size_t i = 0; i < count; ++i) greatest = std::max(greatest, load<T>(next + i * sizeof(T)));
    next += count * sizeof(T);
    items += count;
    return greatest <= largest;
  }
};

}  // namespace

py::object read_elements(const Field& field, py::handle values, py::handle array_type) {
  static_assert(sizeof(PyLong_AsUnsignedLong(nullptr)) == sizeof(uint64_t));
  const auto as_type = [](py::handle type) { return reinterpret_cast<PyTypeObject*>(type.ptr()); };
  const Shape shape = leading_shape(values);
  if (shape.size() > max_axes) return py::none();
  auto bytes = static_cast<double>(field.element_size());
  for (const py::ssize_t extent : shape) bytes *= static_cast<double>(extent);
  check_size(bytes, "the result");
  return with_element_type(field.element_size(), [&]<class T>(T) -> py::object {
    py::object result = new_array(numpy().PyArray_Type_, dtype_of<T>(), shape);
    Reader<T> reader{field.largest(), as_type(array_type), as_type(numpy_integer), data_of(result)};
    if (reader.read(values.ptr(), shape)) return result;
    return py::none();
  });
}

void bind_elements(py::class_<Field>& field) {
  numpy_integer = py::object(py::module_::import("numpy").attr("integer")).release();
  field.def("read", read_elements);
}

}  // namespace fewbits::bindings
