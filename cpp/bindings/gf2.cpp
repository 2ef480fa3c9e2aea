// Packed GF(2) matrices: arrays of words, each with its number of columns.
#include <algorithm>
#include <array>

#include "bindings/common.hpp"
#include "gf2/bits.hpp"
#include "gf2/row_space.hpp"
#include "linalg/product.hpp"
#include "linalg/solvers.hpp"

namespace fewbits::bindings {
namespace {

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

py::object pack(const py::array& array) {
  require_unsigned(array, 1);
  require(array.ndim() == 2, "expected two axes");
  const py::array bytes = with_contiguous_rows(array);
  const View source = last_matrix(bytes);
  bool valid = true;
  const py::array words = computed(source.rows, source.columns, 0,
                                   [&](const View& out) { valid = pack_bits(out, source); });
  return valid ? py::object(words) : py::none();
}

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

py::array select(const py::array& words, size_t columns,
                 const py::array_t<int64_t, py::array::c_style>& indices) {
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
  const Matrix basis = run_released(cubic_cycles(a.rows + columns, columns, a.rows) / 512,
                                    [&] { return null_space(Field::gf2(), Matrix::copy_of(a)); });
  return computed(basis.rows, columns, 0, [&](const View& out) { copy(out, basis); });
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

py::array basis(const RowSpace& space) {
  return computed(space.rank(), space.columns(), 0,
                  [&](const View& out) { space.copy_basis(out); });
}

}  // namespace

void bind_gf2(py::module_& module) {
  module.def("bits_pack", pack)
      .def("bits_unpack", unpack)
      .def("bits_transpose", transposed)
      .def("bits_place", place)
      .def("bits_select", select)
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
      .def("basis", basis);
}

}  // namespace fewbits::bindings
