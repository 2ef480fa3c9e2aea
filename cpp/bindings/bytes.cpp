// What the envelope of stored and sent bytes needs.
#include "bindings/bytes.hpp"

#include "bindings/checksum.hpp"
#include "runtime/buffer.hpp"

namespace fewbits::bindings {
namespace {

// New bytes, and an array through which their maker fills all of them before anyone sees them.
py::tuple blank_bytes(size_t size) {
  require(size > 1, "Python shares its shortest bytes");
  check_size(static_cast<double>(size), "the result");
  const auto bytes = py::reinterpret_steal<py::object>(
      PyBytes_FromStringAndSize(nullptr, static_cast<py::ssize_t>(size)));
  if (!bytes) throw py::error_already_set();
  void* data = PyBytes_AS_STRING(bytes.ptr());
  const py::array_t<uint8_t> array(static_cast<py::ssize_t>(size), static_cast<uint8_t*>(data),
                                   bytes);
  advise_huge_pages(data, size);
  return py::make_tuple(bytes, array);
}

py::tuple condense_buffer(const py::object& buffer, uint32_t value) {
  py::object owner;
  return condensed(borrow(buffer, owner), value, [](Condenser&) {});
}

}  // namespace

void bind_bytes(py::module_& module) {
  module.def("blank_bytes", blank_bytes);
  module.def("condense", condense_buffer);
}

}  // namespace fewbits::bindings
