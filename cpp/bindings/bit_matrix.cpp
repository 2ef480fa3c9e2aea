// The storage of a `BitMatrix`, and shortcuts for its calls that are too brief to release the GIL.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <functional>

#include "bindings/gf2.hpp"
#include "bindings/raw_arrays.hpp"
#include "gf2/bits.hpp"
#include "gf2/small_bits.hpp"
#include "linalg/product.hpp"
#include "linalg/solvers.hpp"

namespace fewbits::bindings {
namespace {

using Purpose = small::BitEchelon::Purpose;

constexpr size_t max_brief_side = 256;      // For products and elimination.
constexpr size_t max_brief_bits = 1 << 21;  // For one pass.
constexpr size_t block_entries = 1 << 16;   // Unpacked at once, by iteration.

// A few words are kept here, because making an array would take longer than computing them.
struct PackedBits {
  PyObject head;
  View view;        // Of `own` or `array`; without data until it is initialised.
  PyObject* array;  // For own words, made when Python first asks.
  std::array<uint64_t, 32> own;
};

PyTypeObject* packed_type = nullptr;

PackedBits& storage_of(py::handle matrix) { return *reinterpret_cast<PackedBits*>(matrix.ptr()); }

// `BitMatrix` itself. A result has the type of an operand, so its subclasses take no shortcuts.
bool is_matrix_type(const PyTypeObject* type) { return type->tp_base == packed_type; }

const View* view_of(py::handle matrix) {
  if (!is_matrix_type(Py_TYPE(matrix.ptr()))) return nullptr;
  return storage_of(matrix).view.data != nullptr ? &storage_of(matrix).view : nullptr;
}

bool is_brief(size_t rows, size_t columns) {
  return std::max(rows, columns) < max_brief_bits &&
         (rows + word_bits) * (columns + word_bits) <= max_brief_bits;
}

const View* for_one_pass(py::handle matrix) {
  const View* view = view_of(matrix);
  return view != nullptr && is_brief(view->rows, view->columns) ? view : nullptr;
}

const View* for_algebra(py::handle matrix) {
  const View* view = view_of(matrix);
  return view != nullptr && std::max(view->rows, view->columns) <= max_brief_side ? view : nullptr;
}

size_t word_count(const View& view) { return view.rows * ceil_div(view.columns, word_bits); }

template <class T, class... Sizes>
py::object new_plain(Sizes... sizes) {
  return new_array(numpy().PyArray_Type_, dtype_of<T>(),
                   std::array{static_cast<py::ssize_t>(sizes)...});
}

// A new matrix of zeros, which fill(view) then writes to.
template <class Fill>
py::object filled(PyTypeObject* type, size_t rows, size_t columns, const Fill& fill) {
  py::object matrix = owned(type->tp_alloc(type, 0));
  PackedBits& bits = storage_of(matrix);
  const size_t width = ceil_div(columns, word_bits);
  auto* data = reinterpret_cast<uint8_t*>(bits.own.data());
  if (rows * width > bits.own.size()) {
    bits.array = new_plain<uint64_t>(rows, width).release().ptr();
    data = data_of(bits.array);
    std::memset(data, 0, 8 * rows * width);
  }
  bits.view = {data, static_cast<ptrdiff_t>(8 * width), rows, columns, 1};
  fill(bits.view);
  return matrix;
}

template <class Fill>
py::object filled(py::handle model, size_t rows, size_t columns, const Fill& fill) {
  return filled(Py_TYPE(model.ptr()), rows, columns, fill);
}

py::object hold(py::handle self, py::handle words, py::handle columns) {
  require(PyObject_TypeCheck(self.ptr(), packed_type) != 0 && is_plain_array(words),
          "expected a matrix and an array of words");
  PackedBits& bits = storage_of(self);
  bits.view = packed(as_array(words), columns.cast<size_t>());
  Py_XSETREF(bits.array, words.inc_ref().ptr());
  return py::none();
}

// A getter for read(self, view).
template <auto read>
PyObject* get_attribute(PyObject* self, void* /*closure*/) {
  PackedBits& bits = storage_of(self);
  if (bits.view.data == nullptr) {
    return PyErr_Format(PyExc_AttributeError, "the matrix is not initialised");
  }
  return translated([&] { return read(bits, bits.view); });
}

py::object words_of(PackedBits& bits, const View& view) {
  if (bits.array == nullptr) {
    bits.array = new_plain<uint64_t>(view.rows, ceil_div(view.columns, word_bits)).release().ptr();
    std::memcpy(data_of(bits.array), view.data, 8 * word_count(view));
  }
  return py::reinterpret_borrow<py::object>(bits.array);
}

py::object columns_of(PackedBits& /*bits*/, const View& view) { return py::int_(view.columns); }

py::object shape_pair(PackedBits& /*bits*/, const View& view) {
  return owned(PyTuple_Pack(2, py::int_(view.rows).ptr(), py::int_(view.columns).ptr()));
}

py::object initialise(py::handle self, py::handle entries) {
  py::object words = py::none();
  size_t columns = 0;
  if (is_list_or_tuple(entries)) {
    const Arguments rows = listed(entries);
    if (rows.empty() || !is_list_or_tuple(rows[0])) return {};
    columns = listed(rows[0]).size();
    if (!is_brief(rows.size(), columns)) return {};
    words = pack_lists(py::reinterpret_borrow<py::object>(entries), columns);
  } else if (is_plain_array(entries) && raw(entries).nd == 2 && is_contiguous(entries)) {
    columns = extents_of(entries)[1];
    if (is_brief(extents_of(entries)[0], columns)) words = pack(as_array(entries));
  }
  return words.is_none() ? py::object() : hold(self, words, py::int_(columns));
}

template <class Fill>
py::object constant(py::handle type, py::handle rows, py::handle columns, const Fill& fill) {
  auto* chosen = reinterpret_cast<PyTypeObject*>(type.ptr());
  const auto height = static_cast<size_t>(short_integer(rows).value_or(-1));
  const auto width = static_cast<size_t>(short_integer(columns).value_or(-1));
  if (!PyType_Check(type.ptr()) || !is_matrix_type(chosen) || !is_brief(height, width)) return {};
  return filled(chosen, height, width, fill);
}

py::object zeros(py::handle type, py::handle shape) {
  if (!is_list_or_tuple(shape) || listed(shape).size() != 2) return {};
  return constant(type, listed(shape)[0], listed(shape)[1], [](const View& /*out*/) {});
}

py::object identity(py::handle type, py::handle size) {
  return constant(type, size, size, [](View out) {
    for (size_t i = 0; i < out.rows; ++i)
      out.words(i)[i / word_bits] = uint64_t{1} << i % word_bits;
  });
}

bool have_one_shape(const View& a, const View& b) {
  return a.rows == b.rows && a.columns == b.columns;
}

py::object equals(py::handle self, py::handle other) {
  const View* a = for_one_pass(self);
  const View* b = view_of(other);
  if (a == nullptr || b == nullptr) return {};
  return py::bool_(have_one_shape(*a, *b) &&
                   std::memcmp(a->data, b->data, 8 * word_count(*a)) == 0);
}

py::object sum(py::handle self, py::handle other) {
  const View* a = for_one_pass(self);
  const View* b = view_of(other);
  if (a == nullptr || b == nullptr || !have_one_shape(*a, *b)) return {};
  return filled(self, a->rows, a->columns, [&](const View& out) {
    std::transform(a->words(0), a->words(0) + word_count(out), b->words(0), out.words(0),
                   std::bit_xor());
  });
}

py::object product(py::handle self, py::handle other) {
  const View* a = for_algebra(self);
  const View* b = for_algebra(other);
  if (a == nullptr || b == nullptr || a->columns != b->rows) return {};
  return filled(self, a->rows, b->columns, [&](const View& out) {
    if (small::is_few_bits(*a) && small::is_few_bits(*b)) return small::multiply_bits(out, *a, *b);
    multiply(Field::gf2(), {out, *a, *b, Update::assign});
  });
}

py::object transposed(py::handle self) {
  const View* a = for_one_pass(self);
  if (a == nullptr) return {};
  return filled(self, a->columns, a->rows, [&](const View& out) { transpose(out, *a); });
}

py::object rank(py::handle self) {
  const View* a = for_algebra(self);
  if (a == nullptr) return {};
  return py::int_(small::is_few_bits(*a) ? small::BitEchelon(*a, Purpose::reduce).rank()
                                         : find_pivots(Field::gf2(), Matrix::copy_of(*a)).size());
}

template <Purpose Chosen>
py::object eliminated(py::handle self) {
  const View* a = view_of(self);
  if (a == nullptr || !small::is_few_bits(*a)) return {};
  const small::BitEchelon echelon(*a, Chosen);
  if (Chosen == Purpose::invert && echelon.rank() < std::max(a->rows, a->columns)) return {};
  const size_t rows = Chosen == Purpose::null_space ? a->columns - echelon.rank() : a->rows;
  return filled(self, rows, a->columns, [&](const View& out) { echelon.write(out); });
}

void unpack_to(py::handle bytes, const View& bits) {
  unpack_bits({data_of(bytes), static_cast<ptrdiff_t>(bits.columns), bits.rows, bits.columns, 8},
              bits);
}

// One entry, or one row.
py::object item(py::handle self, py::handle key) {
  const View* a = view_of(self);
  if (a == nullptr) return {};
  const bool is_pair = PyTuple_CheckExact(key.ptr()) && listed(key).size() == 2;
  const auto row = position_in(is_pair ? listed(key)[0] : key, static_cast<py::ssize_t>(a->rows));
  if (!row) return {};
  if (is_pair) {
    const auto column = position_in(listed(key)[1], static_cast<py::ssize_t>(a->columns));
    return column ? py::int_(get(*a, *row, *column)) : py::object();
  }
  if (!is_brief(1, a->columns)) return {};
  py::object bytes = new_plain<uint8_t>(a->columns);
  unpack_to(bytes, a->row_range(*row, 1));
  return bytes;
}

// Unpacks a block of rows at a time, and yields views of it.
struct RowIterator {
  PyObject head;
  View matrix;
  PyObject* words;  // The array that `matrix` views.
  PyObject* block;
  size_t block_start, next;
};

PyTypeObject* iterator_type = nullptr;

RowIterator& rows_of(py::handle iterator) {
  return *reinterpret_cast<RowIterator*>(iterator.ptr());
}

void unpack_block(RowIterator& rows) {
  const size_t start = rows.next;
  const size_t columns = rows.matrix.columns;
  const size_t count = std::min(rows.matrix.rows - start, block_entries / (columns + 1) + 1);
  check_size(static_cast<double>(columns), "the result");
  py::object block = new_plain<uint8_t>(count, columns);
  run_released(static_cast<double>(count * columns) / 32,
               [&] { unpack_to(block, rows.matrix.row_range(start, count)); });
  rows.block_start = start;
  Py_XSETREF(rows.block, block.release().ptr());
  check_signals();
}

PyObject* next_row(PyObject* self) {
  return translated([&rows = rows_of(self)] {
    // Another thread may take rows while a block is unpacked.
    for (; rows.next < rows.matrix.rows; unpack_block(rows)) {
      const auto row = static_cast<py::ssize_t>(rows.next - rows.block_start);
      if (rows.block == nullptr) continue;
      const auto& block = raw(rows.block);
      if (block.nd != 2 || row >= block.dimensions[0]) continue;
      ++rows.next;
      return new_view(numpy().PyArray_Type_, rows.block, block.descr, 1, row * block.strides[0]);
    }
    return py::object();
  });
}

py::object iterate(PackedBits& bits, const View& view) {
  py::object iterator = owned(PyType_GenericAlloc(iterator_type, 0));
  RowIterator& rows = rows_of(iterator);
  rows.words = words_of(bits, view).release().ptr();
  rows.matrix = view;
  rows.matrix.data = data_of(rows.words);
  return iterator;
}

}  // namespace

void bind_bit_matrix(py::module_& module) {
  static PyGetSetDef attributes[] = {
      {"_words", get_attribute<words_of>, nullptr, nullptr, nullptr},
      {"_columns", get_attribute<columns_of>, nullptr, nullptr, nullptr},
      {"shape", get_attribute<shape_pair>, nullptr, nullptr, nullptr},
      {}};
  PyType_Slot slots[] = {
      type_slot(Py_tp_dealloc, deallocate<PackedBits, &PackedBits::array>),
      {Py_tp_getset, attributes},
      type_slot(
          Py_tp_iter, +[](PyObject* self) { return get_attribute<iterate>(self, nullptr); }),
      {}};
  packed_type =
      new_type({"fewbits._core.PackedBits", sizeof(PackedBits), 0, Py_TPFLAGS_BASETYPE, slots});
  const py::handle type = reinterpret_cast<PyObject*>(packed_type);
  module.attr("PackedBits") = type;
  def_direct<hold>(type, "_hold");

  PyType_Slot iterator_slots[] = {
      type_slot(Py_tp_dealloc, deallocate<RowIterator, &RowIterator::words, &RowIterator::block>),
      type_slot(Py_tp_iter, PyObject_SelfIter),
      type_slot(Py_tp_iternext, next_row),
      {}};
  iterator_type = new_type({"fewbits._core.RowIterator", sizeof(RowIterator), 0,
                            Py_TPFLAGS_DISALLOW_INSTANTIATION, iterator_slots});

  py::module_ shortcuts = module.def_submodule("bit_matrix");
  def_shortcut<initialise>(shortcuts, "initialise");
  def_shortcut<zeros>(shortcuts, "zeros");
  def_shortcut<identity>(shortcuts, "identity");
  def_shortcut<equals>(shortcuts, "equals");
  def_shortcut<sum>(shortcuts, "add");
  def_shortcut<product>(shortcuts, "matmul");
  def_shortcut<transposed>(shortcuts, "transpose");
  def_shortcut<rank>(shortcuts, "rank");
  def_shortcut<eliminated<Purpose::reduce>>(shortcuts, "row_reduce");
  def_shortcut<eliminated<Purpose::invert>>(shortcuts, "inverse");
  def_shortcut<eliminated<Purpose::null_space>>(shortcuts, "null_space");
  def_shortcut<item>(shortcuts, "item");
}

}  // namespace fewbits::bindings
