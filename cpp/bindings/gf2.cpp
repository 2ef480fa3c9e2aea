// Packed GF(2) matrices: arrays of words, each with its number of columns.
#include "bindings/gf2.hpp"

#include <algorithm>
#include <bit>
#include <string_view>

#include "bindings/raw_arrays.hpp"
#include "gf2/bits.hpp"
#include "gf2/row_space.hpp"
#include "linalg/product.hpp"
#include "linalg/solvers.hpp"

namespace fewbits::bindings {
namespace {

using Indices = py::array_t<int64_t, py::array::c_style>;

template <class T>
py::array new_matrix(size_t rows, size_t columns) {
  check_size(static_cast<double>(rows) * static_cast<double>(columns) * sizeof(T), "the result");
  return py::array_t<T>({rows, columns});
}

// A new packed matrix, filled by compute(view); `depth` is the third dimension of that work.
template <class Compute>
py::array computed(size_t rows, size_t columns, size_t depth, const Compute& compute) {
  py::array words = new_matrix<uint64_t>(rows, ceil_div(columns, word_bits));
  const View view = packed(words, columns);
  run_released(cubic_cycles(rows, columns, depth + word_bits) / 512, [&] {
    clear_padding(view);
    compute(view);
  });
  return words;
}

// The bits of the number 1, if the dtype fits a word.
std::optional<uint64_t> one_of(const py::dtype& dtype) {
  const auto size = static_cast<size_t>(dtype.itemsize());
  if (size > sizeof(uint64_t) || dtype.byteorder() == '>') return std::nullopt;
  if (dtype.kind() != 'f') return 1;
  if (size == sizeof(double)) return std::bit_cast<uint64_t>(1.0);
  return size == sizeof(float) ? std::bit_cast<uint32_t>(1.0F) : 0x3c00;
}

// An array of objects may hold nulls.
bool is_float(PyObject* item) { return item != nullptr && PyFloat_CheckExact(item); }

// Up to 64 items as bits, if all are Python's own zeros and ones. It keeps one of each, so their
// addresses tell them, and no item is read.
std::optional<uint64_t> word_of_integers(Arguments items, py::handle zero, py::handle one) {
  uint64_t word = 0;
  size_t unknown = 0;
  for (size_t j = items.size(); j-- > 0;) {
    const auto is = [item = items[j]](py::handle value) -> size_t { return item == value.ptr(); };
    const size_t bit = is(one) + is(Py_True);
    unknown += 1 - bit - is(zero) - is(Py_False);
    word = word << 1 | bit;
  }
  return unknown == 0 ? std::optional(word) : std::nullopt;
}

std::optional<uint64_t> word_of_floats(Arguments items) {
  uint64_t word = 0;
  size_t known = 0;
  for (size_t j = items.size(); j-- > 0;) {
    if (!is_float(items[j])) break;
    const double value = PyFloat_AS_DOUBLE(items[j]);
    const auto bit = static_cast<size_t>(value == 1);
    known += bit + static_cast<size_t>(value == 0);
    word = word << 1 | bit;
  }
  return known == items.size() ? std::optional(word) : std::nullopt;
}

// The items of row i are row_at(i), which is asked after each chance for a signal handler to run.
template <class RowAt>
py::object pack_objects(size_t rows, size_t columns, const RowAt& row_at) {
  py::array words = new_matrix<uint64_t>(rows, ceil_div(columns, word_bits));
  const View out = packed(words, columns);
  const py::int_ zero(0);
  const py::int_ one(1);
  for (size_t i = 0; i < rows; ++i) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    const std::optional<Arguments> row = row_at(i);
    if (!row || row->size() != columns) return py::none();
    for (size_t first = 0; first < columns; first += word_bits) {
      const Arguments items = row->subspan(first, smaller(word_bits, columns - first));
      const std::optional<uint64_t> word =
          is_float(items[0]) ? word_of_floats(items) : word_of_integers(items, zero, one);
      if (!word) return py::none();
      out.words(i)[first / word_bits] = *word;
    }
  }
  return words;
}

bool mark(const py::array& words, size_t columns, const Indices& in_rows,
          const Indices& in_columns) {
  const View target = packed(words, columns);
  require(words.writeable() && in_rows.size() == in_columns.size(),
          "expected a writable matrix, and as many rows as columns");
  const auto count = static_cast<size_t>(in_rows.size());
  return run_released(4 * static_cast<double>(count),
                      [=, i = in_rows.data(), j = in_columns.data()] {
                        uint64_t repeats = 0;
                        for (size_t k = 0; k < count; ++k) {
                          const auto row = static_cast<size_t>(i[k]);
                          const auto column = static_cast<size_t>(j[k]);
                          require(row < target.rows && column < columns,
                                  "a sparse matrix's entry is outside its shape");
                          uint64_t& word = target.words(row)[column / word_bits];
                          const uint64_t bit = uint64_t{1} << column % word_bits;
                          repeats |= word & bit;
                          word |= bit;
                          if (k % 1024 == 0) poll(4096);
                        }
                        return repeats == 0;
                      });
}

py::array identity(size_t size) { return computed(size, size, 0, set_identity); }

py::array unpack(const py::array& words, size_t columns) {
  const View a = packed(words, columns);
  py::array bytes = new_matrix<uint8_t>(a.rows, columns);
  run_released(static_cast<double>(bytes.size()) / 8,
               [&, out = last_matrix(bytes)] { unpack_bits(out, a); });
  return bytes;
}

py::array transposed(const py::array& words, size_t columns) {
  const View a = packed(words, columns);
  return computed(columns, a.rows, 0, [&](const View& out) { transpose(out, a); });
}

void place(const py::array& target_words, size_t start, const py::array& words, size_t columns) {
  require(target_words.ndim() == 2 && target_words.writeable(), "expected a writable matrix");
  const View target = packed(target_words, target_words.shape(1) * word_bits);
  const View a = packed(words, columns);
  require(target.rows == a.rows && start <= target.columns && columns <= target.columns - start,
          "the matrix does not fit");
  run_released(static_cast<double>(words.size()),
               [&] { add_bits(target.column_range(start, columns), a); });
}

py::array slice(const py::array& words, size_t columns, size_t start, size_t count) {
  const View a = packed(words, columns);
  require(start <= columns && count <= columns - start, "no such columns");
  return computed(a.rows, count, 0,
                  [&](const View& out) { align_bits(out, a.column_range(start, count)); });
}

py::array select(const py::array& words, size_t columns, const Indices& indices) {
  const View a = packed(words, columns);
  const std::vector<size_t> chosen(indices.data(), indices.data() + indices.size());
  require(std::ranges::all_of(chosen, [&](size_t j) { return j < columns; }), "no such column");
  return computed(a.rows, chosen.size(), 0,
                  [&](const View& out) { select_columns(out, a, chosen); });
}

py::array matmul(const py::array& left, const py::array& right, size_t columns) {
  const View b = packed(right, columns);
  const View a = packed(left, b.rows);
  return computed(a.rows, columns, b.rows,
                  [&](const View& out) { multiply(Field::gf2(), {out, a, b, Update::assign}); });
}

py::array times_vector(const py::array& words, size_t columns, const py::array& vector_words) {
  const View a = packed(words, columns);
  const View vector = packed(vector_words, columns);
  require(vector.rows == 1, "expected one row");
  check_size(static_cast<double>(a.rows), "the result");
  py::array_t<uint8_t> bytes(static_cast<py::ssize_t>(a.rows));
  run_released(static_cast<double>(words.size()),
               [&, out = bytes.mutable_data()] { multiply_vector(out, a, vector); });
  return bytes;
}

py::array kron(const py::array& left, size_t columns, const py::array& right,
               size_t right_columns) {
  const View a = packed(left, columns);
  const View b = packed(right, right_columns);
  size_t result_rows = 0;
  size_t result_columns = 0;
  require(!__builtin_mul_overflow(a.rows, b.rows, &result_rows) &&
              !__builtin_mul_overflow(columns, right_columns, &result_columns),
          "the result is too large");
  return computed(result_rows, result_columns, 0, [&](const View& out) { kronecker(out, a, b); });
}

py::array pivots(const py::array& words, size_t columns) {
  const View a = packed(words, columns);
  return to_indices(run_released(cubic_cycles(a.rows, columns, a.rows + word_bits) / 512,
                                 [&] { return find_pivots(Field::gf2(), Matrix::copy_of(a)); }));
}

py::array reduced(const py::array& words, size_t columns) {
  const View a = packed(words, columns);
  return computed(a.rows, columns, a.rows, [&](const View& out) {
    copy(out, a);
    row_reduce(Field::gf2(), out);
  });
}

py::array inverse(const py::array& words, size_t columns) {
  const View a = packed(words, columns);
  require(a.rows == columns, "expected a square matrix");
  return computed(columns, columns, columns,
                  [&](const View& out) { invert_matrix(Field::gf2(), out, Matrix::copy_of(a)); });
}

py::array solution(const py::array& left, size_t columns, const py::array& right,
                   size_t right_columns) {
  const View a = packed(left, columns);
  const View b = packed(right, right_columns);
  require(a.rows == b.rows, "the shapes do not match");
  return computed(columns, right_columns, a.rows * (columns + 1), [&](const View& out) {
    solve(Field::gf2(), out, Matrix::copy_of(a), Matrix::copy_of(b));
  });
}

py::array null_basis(const py::array& words, size_t columns) {
  const View a = packed(words, columns);
  const NullSpace space = run_released(cubic_cycles(a.rows + columns, columns, a.rows) / 512,
                                       [&] { return NullSpace(Field::gf2(), Matrix::copy_of(a)); });
  return computed(space.dimension(), columns, 0, [&](const View& out) { space.write(out); });
}

// Runs `query` on the space and one packed row.
template <auto Query>
bool with_row(RowSpace& space, const py::array& words) {
  const View row = packed(words, space.columns());
  require(row.rows == 1, "expected one row");
  return run_released(cubic_cycles(space.rank(), space.columns(), 0) / 512,
                      [&] { return (space.*Query)(row); });
}

py::array extend(RowSpace& space, const py::array& words) {
  const View rows = packed(words, space.columns());
  return to_indices(
      run_released(cubic_cycles(rows.rows + space.rank(), rows.columns, rows.columns) / 512,
                   [&] { return space.extend(rows); }));
}

RowSpace clone(const RowSpace& space) {
  return run_released(cubic_cycles(space.rank(), space.columns(), 0) / 512,
                      [&] { return space.clone(); });
}

py::array basis(const RowSpace& space) {
  return computed(space.rank(), space.columns(), 0,
                  [&](const View& out) { space.copy_basis(out); });
}

}  // namespace

View packed(const py::array& words, size_t columns) {
  require_unsigned(words, sizeof(uint64_t));
  require(words.ndim() == 2 && has_flags(words, contiguous), "expected a contiguous matrix");
  View view = last_matrix(words);
  require(view.columns == columns / word_bits + (columns % word_bits != 0 ? 1 : 0),
          "the number of words does not match the number of columns");
  view.columns = columns;
  view.bits = 1;
  return view;
}

py::object pack(const py::array& array) {
  require(array.ndim() == 2, "expected two axes");
  const char kind = array.dtype().kind();
  if (kind == 'O' && array.size() > 0) {
    const py::array objects = with_contiguous_rows(array);
    const View source = last_matrix(objects);
    return pack_objects(source.rows, source.columns, [&](size_t i) {
      return Arguments(reinterpret_cast<PyObject**>(source.row(i)), source.columns);
    });
  }
  if (std::string_view("biuf").find(kind) == std::string_view::npos) return py::none();
  const std::optional<uint64_t> one = one_of(array.dtype());
  if (!one) return py::none();
  // NumPy gathers scattered bytes faster than they are read one by one here.
  const py::array numbers = array.itemsize() == 1 ? with_contiguous_rows(array) : array;
  const View source = last_matrix(numbers);
  const ptrdiff_t step = numbers.strides(1);
  bool valid = true;
  const py::array words =
      computed(source.rows, source.columns, size_t{4} * source.bits,
               [&](const View& out) { valid = pack_numbers(out, source, step, *one); });
  return valid ? py::object(words) : py::none();
}

py::object pack_lists(const py::tuple& rows, size_t columns) {
  return pack_objects(rows.size(), columns, [&](size_t i) {
    const py::handle row = listed(rows)[i];
    return is_list_or_tuple(row) ? std::optional(listed(row)) : std::nullopt;
  });
}

void bind_gf2(py::module_& module) {
  bind_bit_matrix(module);
  module.def("bits_pack", pack)
      .def("bits_pack_lists", pack_lists)
      .def("bits_mark", mark)
      .def("bits_identity", identity)
      .def("bits_unpack", unpack)
      .def("bits_transpose", transposed)
      .def("bits_place", place)
      .def("bits_slice", slice)
      .def("bits_select", select)
      .def("bits_times_vector", times_vector)
      .def("bits_kron", kron)
      .def("bits_matmul", matmul)
      .def("bits_pivots", pivots)
      .def("bits_row_reduce", reduced)
      .def("bits_inverse", inverse)
      .def("bits_solve", solution)
      .def("bits_null_space", null_basis);
  py::class_<RowSpace>(module, "RowSpace", py::is_final())
      .def(py::init<size_t>(), py::arg("columns"))
      .def_property_readonly("rank", &RowSpace::rank)
      .def("add", with_row<&RowSpace::add>)
      .def("contains", with_row<&RowSpace::contains>)
      .def("extend", extend)
      .def("copy", clone)
      .def("basis", basis);
}

}  // namespace fewbits::bindings
