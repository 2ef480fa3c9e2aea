// Python's buffers as spans of bytes.
#pragma once

#include "bindings/raw_arrays.hpp"

namespace fewbits::bindings {

void bind_bytes(py::module_& module);

// The bytes of a contiguous buffer. They stay put while `owner`, which nobody else can release,
// lives.
inline std::span<const uint8_t> borrow(const py::handle& buffer, py::object& owner) {
  if (PyBytes_Check(buffer.ptr())) {
    owner = py::reinterpret_borrow<py::object>(buffer);
    return {reinterpret_cast<const uint8_t*>(PyBytes_AS_STRING(buffer.ptr())),
            static_cast<size_t>(PyBytes_GET_SIZE(buffer.ptr()))};
  }
  if (is_plain_array(buffer) && raw(buffer).nd == 1 && raw(buffer).descr == dtype_of<uint8_t>() &&
      is_contiguous(buffer)) {
    owner = py::reinterpret_borrow<py::object>(buffer);
    return {data_of(buffer), static_cast<size_t>(raw(buffer).dimensions[0])};
  }
  owner = py::reinterpret_steal<py::object>(PyMemoryView_FromObject(buffer.ptr()));
  if (!owner) throw py::error_already_set();
  const Py_buffer* view = PyMemoryView_GET_BUFFER(owner.ptr());
  require(PyBuffer_IsContiguous(view, 'C') != 0, "expected contiguous bytes");
  return {static_cast<const uint8_t*>(view->buf), static_cast<size_t>(view->len)};
}

}  // namespace fewbits::bindings
