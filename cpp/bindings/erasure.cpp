// Erasure coding.
#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/common.hpp"
#include "erasure/cauchy.hpp"

namespace fewbits::bindings {
namespace {

// The rows of a matrix of bytes, as symbols.
View symbols_of(const Field& field, const py::array& bytes) {
  require_unsigned(bytes, 1);
  require(bytes.ndim() == 2 && has_contiguous_rows(bytes), "expected contiguous rows");
  View view = last_matrix(bytes);
  require(view.columns % field.element_size() == 0, "shards must hold whole symbols");
  view.columns /= field.element_size();
  view.bits = field.element_bits();
  return view;
}

// Holds buffers open, so that they cannot be resized or closed while the GIL is released.
class Buffers {
 public:
  Buffers(const py::sequence& objects, size_t size) {
    buffers_.reserve(objects.size());
    for (const py::object object : objects) {
      auto buffer = std::make_unique<Py_buffer>();
      if (PyObject_GetBuffer(object.ptr(), buffer.get(), PyBUF_SIMPLE) != 0)
        throw py::error_already_set();
      const Held& held = buffers_.emplace_back(buffer.release());
      require(static_cast<size_t>(held->len) == size, "the shards differ in length");
      offsets_.push_back(static_cast<ptrdiff_t>(reinterpret_cast<uintptr_t>(held->buf) -
                                                reinterpret_cast<uintptr_t>(buffers_[0]->buf)));
    }
  }

  [[nodiscard]] View rows_like(View view) const {
    view.data = buffers_.empty() ? nullptr : static_cast<uint8_t*>(buffers_[0]->buf);
    view.rows = buffers_.size();
    view.offsets = offsets_.data();
    return view;
  }

 private:
  struct Release {
    void operator()(Py_buffer* buffer) const {
      PyBuffer_Release(buffer);
      delete buffer;
    }
  };
  using Held = std::unique_ptr<Py_buffer, Release>;

  std::vector<Held> buffers_;
  std::vector<ptrdiff_t> offsets_;
};

void rebuild(const Field& field, const std::vector<size_t>& known, const py::object& shards,
             const std::vector<size_t>& wanted, const py::array& out) {
  require(field.is_binary() && field.element_size() <= 2, "expected GF(2^m) with m up to 16");
  const auto is_index = [&](size_t index) { return index <= field.largest(); };
  require(std::ranges::all_of(known, is_index) && std::ranges::all_of(wanted, is_index),
          "a shard's index must be an element of the field");
  require(out.writeable(), "out must be writable");
  const View targets = symbols_of(field, out);
  std::optional<Buffers> buffers;
  if (!py::isinstance<py::array>(shards)) buffers.emplace(shards, targets.row_bytes());
  const View sources = buffers ? buffers->rows_like(targets) : symbols_of(field, shards);
  require(sources.rows == known.size() && targets.rows == wanted.size() &&
              sources.columns == targets.columns,
          "the shapes do not match");
  run_released(cubic_cycles(known.size(), wanted.size(), targets.columns + 256) / 16,
               [&] { rebuild_shards(field, known, sources, wanted, targets); });
}

}  // namespace

void bind_erasure(py::module_& module) { module.def("rebuild_shards", rebuild); }

}  // namespace fewbits::bindings
