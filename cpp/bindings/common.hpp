// What the binding files share: arrays in and out.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <optional>
#include <span>
#include <vector>

#include "bindings/direct.hpp"
#include "bindings/gil.hpp"
#include "field/field.hpp"
#include "linalg/view.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::bindings {

namespace py = pybind11;

using Shape = std::vector<py::ssize_t>;

void bind_counter(py::module_& module);
void bind_erasure(py::module_& module);
void bind_factorization(py::module_& module);
py::class_<Field> bind_field(const py::module_& module);
void bind_gf2(py::module_& module);
void bind_gof(py::module_& module);
void bind_kernel_bandits(py::module_& module);
void bind_linalg(py::class_<Field>& field);
void bind_onebit(py::module_& module);
void bind_pir(py::module_& module);
void bind_privacy(py::module_& module);
void bind_probe_bandits(py::module_& module);
void bind_simulation(py::module_& module);
void bind_tensor(py::module_& module);
void bind_tensor_fit(py::module_& module);

inline void require(bool condition, const char* rule) {
  if (!condition) throw py::value_error(rule);
}

inline uint8_t* bytes_of(const py::array& array) {
  return static_cast<uint8_t*>(const_cast<void*>(array.data()));
}

inline std::span<const py::ssize_t> shape_of(const py::array& array) {
  return {array.shape(), static_cast<size_t>(array.ndim())};
}

inline bool has_flags(const py::array& array, int flags) {
  return (array.flags() & flags) == flags;
}

inline constexpr int aligned = py::detail::npy_api::NPY_ARRAY_ALIGNED_;
inline constexpr int contiguous = aligned | py::array::c_style;

// Whether the dtype is the native unsigned integer of `size` bytes.
inline bool holds_unsigned(const py::array& array, size_t size) {
  const py::dtype dtype = array.dtype();
  return dtype.kind() == 'u' && static_cast<size_t>(dtype.itemsize()) == size &&
         dtype.byteorder() != '>';
}

inline void require_unsigned(const py::array& array, size_t size) {
  if (holds_unsigned(array, size)) return;
  throw py::type_error("expected an array of uint" + std::to_string(8 * size) + ", got " +
                       std::string(py::str(array.dtype())));
}

inline const py::detail::npy_api& numpy() {
  static const py::detail::npy_api& api = py::detail::npy_api::get();
  return api;
}

// An uninitialised array, of a size that needs no check. Any `strides` leave no gaps.
inline py::object new_array(PyTypeObject* type, PyObject* dtype, std::span<const py::ssize_t> shape,
                            const py::ssize_t* strides = nullptr) {
  return owned(numpy().PyArray_NewFromDescr_(type, Py_NewRef(dtype), static_cast<int>(shape.size()),
                                             shape.data(), strides, nullptr, 0, nullptr));
}

// An uninitialised array of the model's Python type and dtype.
inline py::array new_like(const py::array& model, std::span<const py::ssize_t> shape) {
  auto bytes = static_cast<double>(model.itemsize());
  for (const py::ssize_t extent : shape) bytes *= static_cast<double>(extent);
  check_size(bytes, "the result");
  py::object array = new_array(Py_TYPE(model.ptr()), model.dtype().ptr(), shape);
  return py::reinterpret_steal<py::array>(array.release());
}

// A plain C-contiguous array with the same values: a copy only if need be.
inline py::array contiguous_copy(const py::array& array) {
  if (has_flags(array, contiguous)) return array;
  check_size(static_cast<double>(array.size()) * static_cast<double>(array.itemsize()), "a copy");
  py::array copy = py::array::ensure(array, contiguous);
  if (!copy) throw std::bad_alloc();
  return copy;
}

// The last two axes of an array whose rows are contiguous.
inline View last_matrix(const py::array& array) {
  const py::ssize_t axis = array.ndim() - 2;
  return {bytes_of(array), array.strides()[axis], static_cast<size_t>(array.shape()[axis]),
          static_cast<size_t>(array.shape()[axis + 1]),
          static_cast<uint32_t>(8 * array.itemsize())};
}

inline bool has_contiguous_rows(const py::array& array) {
  const py::ssize_t axis = array.ndim() - 1;
  return has_flags(array, aligned) &&
         (array.shape()[axis] <= 1 || array.strides()[axis] == array.itemsize() ||
          array.size() == 0);
}

inline py::array with_contiguous_rows(const py::array& array) {
  return has_contiguous_rows(array) ? array : contiguous_copy(array);
}

inline py::array_t<int64_t> to_indices(const std::vector<size_t>& indices) {
  return py::array_t<int64_t>(static_cast<py::ssize_t>(indices.size()),
                              reinterpret_cast<const int64_t*>(indices.data()));
}

// A generous count, for deciding whether to release the GIL.
inline double cubic_cycles(size_t rows, size_t depth, size_t columns) {
  return static_cast<double>(rows + 1) * static_cast<double>(depth + 1) *
         static_cast<double>(columns + 1);
}

}  // namespace fewbits::bindings
