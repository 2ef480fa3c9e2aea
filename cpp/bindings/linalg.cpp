// Linear algebra on stacks of matrices of field elements.
#include <algorithm>
#include <array>

#include "bindings/field_array.hpp"
#include "bindings/raw_arrays.hpp"
#include "gf2/bits.hpp"
#include "linalg/product.hpp"
#include "linalg/small_matrices.hpp"
#include "linalg/solvers.hpp"

namespace fewbits::bindings {
namespace {

// An array seen as matrices along its last two axes. Indexing it needs no GIL.
class Stack {
 public:
  Stack(const Field& field, const py::array& array)
      : array_(checked(field, array)), first_(last_matrix(array_)) {
    const auto axes = static_cast<size_t>(array.ndim() - 2);
    shape_.assign(array_.shape(), array_.shape() + axes);
    strides_.assign(array_.strides(), array_.strides() + axes);
    for (const py::ssize_t extent : shape_) size_ *= extent;
  }

  [[nodiscard]] const py::array& array() const { return array_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t rows() const { return first_.rows; }
  [[nodiscard]] size_t columns() const { return first_.columns; }

  [[nodiscard]] Shape shape_with(std::initializer_list<size_t> last_axes) const {
    Shape shape = shape_;
    shape.insert(shape.end(), last_axes.begin(), last_axes.end());
    return shape;
  }

  View operator[](size_t index) const {
    View view = first_;
    for (size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis]) {
      view.data += static_cast<ptrdiff_t>(index % shape_[axis]) * strides_[axis];
    }
    return view;
  }

  // Calls body(index) for each matrix; `depth` is the third dimension of the work on one.
  template <class Body>
  void for_each(size_t depth, const Body& body) const {
    const double cycles = 500 + cubic_cycles(rows(), columns(), depth) / 8;
    run_released(cycles * static_cast<double>(size_), [&] {
      // A few large matrices are better shared out from within.
      const size_t piece = size_ < 4 * thread_limit() ? size_ + 1 : 1;
      parallel_pieces(size_, piece, cycles, [&](size_t first, size_t count) {
        for (size_t i = first; i < first + count; ++i) body(i);
      });
    });
  }

  template <class Body>
  void eliminate_each(const Body& body) const {
    for_each(smaller(rows(), columns()), body);
  }

 private:
  static py::array checked(const Field& field, const py::array& array) {
    require_unsigned(array, field.element_size());
    require(array.ndim() >= 2, "expected at least two axes");
    return with_contiguous_rows(array);
  }

  py::array array_;
  View first_;
  Shape shape_;
  Shape strides_;
  size_t size_ = 1;
};

// A copy to work on: packed, over GF(2).
Matrix working_copy(const Field& field, const View& source) {
  if (!field.is_gf2()) return Matrix::copy_of(source);
  Matrix packed(source.rows, source.columns, 1);
  pack_bits(packed, source);
  return packed;
}

// Lets compute(view) fill `target`: through a packed matrix, over GF(2).
template <class Compute>
void fill(const Field& field, const View& target, const Compute& compute) {
  if (!field.is_gf2()) return compute(target);
  const Matrix packed(target.rows, target.columns, 1);
  compute(packed);
  unpack_bits(target, packed);
}

// As `fill`, starting from the entries of `source`.
template <class Compute>
void transform(const Field& field, const View& target, const View& source, const Compute& compute) {
  fill(field, target, [&](const View& view) {
    if (view.is_packed()) {
      pack_bits(view, source);
    } else {
      copy(view, source);
    }
    compute(view);
  });
}

Stack new_stack(const Field& field, const py::array& model, const Stack& like, size_t rows,
                size_t columns) {
  return {field, new_like(model, like.shape_with({rows, columns}))};
}

Stack square_stack(const Field& field, const py::array& array) {
  Stack stack(field, array);
  require(stack.rows() == stack.columns(), "expected square matrices");
  return stack;
}

void multiply_one(const Field& field, const View& c, const View& a, const View& b) {
  if (small::suits_product(field, a, b)) return small::multiply(field, c, a, b);
  // Packing a single column, or a tiny matrix, costs more than it saves.
  if (!field.is_gf2() || b.columns <= 1 || cubic_cycles(a.rows, b.rows, b.columns) <= 4096) {
    return multiply(field, {c, a, b, Update::assign});
  }
  fill(field, c, [&](const View& product) {
    multiply(field, {product, working_copy(field, a), working_copy(field, b), Update::assign});
  });
}

size_t rank_of_one(const Field& field, const View& a) {
  if (small::suits(field, a)) return small::rank(field, a);
  return find_pivots(field, working_copy(field, a)).size();
}

uint64_t determinant_of_one(const Field& field, const View& a) {
  if (small::suits(field, a)) return small::determinant(field, a);
  return determinant(field, working_copy(field, a));
}

void reduce_one(const Field& field, const View& result, const View& a, size_t pivot_columns) {
  if (pivot_columns == a.columns && small::suits(field, a)) {
    return small::row_reduce(field, result, a);
  }
  transform(field, result.column_range(0, pivot_columns), a.column_range(0, pivot_columns),
            [&](const View& left) {
              transform(field, result.columns_from(pivot_columns), a.columns_from(pivot_columns),
                        [&](const View& right) { row_reduce(field, left, right); });
            });
}

void invert_one(const Field& field, const View& inverse, const View& a) {
  if (small::suits(field, a, a.rows)) {
    set_identity(inverse);
    if (small::solve(field, inverse, a, inverse)) return;
  }
  fill(field, inverse, [&](const View& out) { invert_matrix(field, out, working_copy(field, a)); });
}

void solve_one(const Field& field, const View& x, const View& a, const View& b) {
  if (a.rows == a.columns && small::suits(field, a, b.columns) && small::solve(field, x, a, b)) {
    return;
  }
  fill(field, x,
       [&](const View& out) { solve(field, out, working_copy(field, a), working_copy(field, b)); });
}

py::array matmul(const Field& field, const py::array& left, const py::array& right) {
  const Stack a(field, left);
  const Stack b(field, right);
  require(a.shape() == b.shape() && a.columns() == b.rows(), "the shapes do not match");
  const Stack c = new_stack(field, left, a, a.rows(), b.columns());
  c.for_each(b.rows(), [&](size_t i) { multiply_one(field, c[i], a[i], b[i]); });
  return c.array();
}

py::array ranks(const Field& field, const py::array& array) {
  const Stack a(field, array);
  check_size(8 * static_cast<double>(a.size()), "the result");
  py::array_t<int64_t> result(a.shape());
  a.eliminate_each([&, out = result.mutable_data()](size_t i) {
    out[i] = static_cast<int64_t>(rank_of_one(field, a[i]));
  });
  return result;
}

py::array determinants(const Field& field, const py::array& array) {
  const Stack a = square_stack(field, array);
  py::array result = new_like(array, a.shape());
  const size_t size = field.element_size();
  a.eliminate_each([&, out = bytes_of(result)](size_t i) {
    store_element(out + i * size, size, determinant_of_one(field, a[i]));
  });
  return result;
}

py::array reduced(const Field& field, const py::array& array, size_t pivot_columns) {
  const Stack a(field, array);
  require(pivot_columns <= a.columns(), "more pivot columns than columns");
  const Stack result = new_stack(field, array, a, a.rows(), a.columns());
  a.eliminate_each([&](size_t i) { reduce_one(field, result[i], a[i], pivot_columns); });
  return result.array();
}

py::array inverse(const Field& field, const py::array& array) {
  const Stack a = square_stack(field, array);
  const Stack result = new_stack(field, array, a, a.rows(), a.rows());
  a.eliminate_each([&](size_t i) { invert_one(field, result[i], a[i]); });
  return result.array();
}

py::array solution(const Field& field, const py::array& left, const py::array& right) {
  const Stack a(field, left);
  const Stack b(field, right);
  require(a.shape() == b.shape() && a.rows() == b.rows(), "the shapes do not match");
  const Stack x = new_stack(field, left, a, a.columns(), b.columns());
  a.for_each(a.rows() + b.columns(), [&](size_t i) { solve_one(field, x[i], a[i], b[i]); });
  return x.array();
}

py::tuple plu(const Field& field, const py::array& array) {
  const Stack a(field, array);
  const size_t rows = a.rows();
  const Stack lower = new_stack(field, array, a, rows, rows);
  const Stack upper = new_stack(field, array, a, rows, a.columns());
  py::array_t<int64_t> order(a.shape_with({rows}));
  a.for_each(rows, [&, orders = order.mutable_data()](size_t i) {
    fill(field, lower[i], [&](const View& l) {
      transform(field, upper[i], a[i],
                [&](const View& u) { factor_plu(field, {orders + i * rows, rows}, l, u); });
    });
  });
  return py::make_tuple(order, lower.array(), upper.array());
}

py::array null_basis(const Field& field, const py::array& array) {
  const Stack a(field, array);
  require(a.shape().empty(), "expected one matrix");
  const NullSpace space = run_released(cubic_cycles(a.rows(), a.columns(), a.columns()) / 8,
                                       [&] { return NullSpace(field, working_copy(field, a[0])); });
  const Stack result = new_stack(field, array, a, space.dimension(), a.columns());
  result.for_each(
      8, [&](size_t i) { fill(field, result[i], [&](const View& basis) { space.write(basis); }); });
  return result.array();
}

// Work on matrices up to this side is too brief to release the GIL, poll or share.
constexpr size_t max_brief_side = 48;

// An array as one such matrix with contiguous rows, or perhaps as one column.
FEWBITS_INLINE std::optional<View> brief_matrix(const Field& field, py::handle array,
                                                bool may_be_vector = false) {
  const auto& fields = raw(array);
  const bool is_vector = may_be_vector && fields.nd == 1;
  if ((fields.nd != 2 && !is_vector) || (fields.flags & aligned) == 0) return std::nullopt;
  const auto rows = static_cast<size_t>(fields.dimensions[0]);
  const auto columns = static_cast<size_t>(is_vector ? 1 : fields.dimensions[1]);
  if (std::max(rows, columns) > max_brief_side ||
      (columns > 1 && static_cast<size_t>(fields.strides[1]) != field.element_size())) {
    return std::nullopt;
  }
  return View{data_of(array), fields.strides[0], rows, columns, field.element_bits()};
}

// A new array like `model`, a matrix or a vector, that has `rows` rows and compute(view) fills.
template <class Compute>
py::object brief_result(py::handle model, size_t rows, const View& like, const Compute& compute) {
  const std::array shape{static_cast<py::ssize_t>(rows), static_cast<py::ssize_t>(like.columns)};
  py::object result = blank_like(model, std::span(shape).first(extents_of(model).size()));
  compute(View{data_of(result), static_cast<ptrdiff_t>(like.row_bytes()), rows, like.columns,
               like.bits});
  return result;
}

}  // namespace

py::object matrix::product(const Field& field, py::handle left, py::handle right) {
  if (raw(left).nd != 2 || raw(right).nd == 0 || extents_of(left)[1] != extents_of(right)[0]) {
    return {};
  }
  const auto a = brief_matrix(field, left);
  const auto b = brief_matrix(field, right, true);
  if (a && b) {
    return brief_result(right, a->rows, *b, [&](const View& c) { multiply_one(field, c, *a, *b); });
  }
  return raw(right).nd == 2 ? matmul(field, as_array(left), as_array(right)) : py::object();
}

py::object matrix::rank(const Field& field, py::handle array) {
  const auto a = brief_matrix(field, array);
  return a ? py::int_(rank_of_one(field, *a)) : py::object();
}

py::object matrix::determinant(const Field& field, py::handle array) {
  const auto a = brief_matrix(field, array);
  if (!a || a->rows != a->columns) return {};
  py::object result = blank_like(array, {});
  store_element(data_of(result), field.element_size(), determinant_of_one(field, *a));
  return result;
}

py::object matrix::reduced(const Field& field, py::handle array) {
  const auto a = brief_matrix(field, array);
  if (!a) return {};
  return brief_result(array, a->rows, *a,
                      [&](const View& out) { reduce_one(field, out, *a, a->columns); });
}

py::object matrix::inverse(const Field& field, py::handle array) {
  const auto a = brief_matrix(field, array);
  if (!a || a->rows != a->columns) return {};
  return brief_result(array, a->rows, *a, [&](const View& out) { invert_one(field, out, *a); });
}

py::object matrix::solution(const Field& field, py::handle left, py::handle right) {
  const auto a = brief_matrix(field, left);
  const auto b = brief_matrix(field, right, true);
  if (!a || !b || a->rows != b->rows) return {};
  return brief_result(right, a->columns, *b, [&](const View& x) { solve_one(field, x, *a, *b); });
}

void bind_linalg(py::class_<Field>& field) {
  field.def("matmul", matmul)
      .def("rank", ranks)
      .def("determinant", determinants)
      .def("row_reduce", reduced)
      .def("inverse", inverse)
      .def("solve", solution)
      .def("plu", plu)
      .def("null_space", null_basis);
}

}  // namespace fewbits::bindings
