// Linear algebra on stacks of matrices of field elements.
#include <algorithm>

#include "bindings/common.hpp"
#include "gf2/bits.hpp"
#include "linalg/product.hpp"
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

py::array matmul(const Field& field, const py::array& left, const py::array& right) {
  const Stack a(field, left);
  const Stack b(field, right);
  require(a.shape() == b.shape() && a.columns() == b.rows(), "the shapes do not match");
  const Stack c = new_stack(field, left, a, a.rows(), b.columns());
  // Packing a single column, or a tiny matrix, costs more than it saves.
  const bool packs =
      field.is_gf2() && b.columns() > 1 && cubic_cycles(a.rows(), b.rows(), b.columns()) > 4096;
  c.for_each(b.rows(), [&](size_t i) {
    if (!packs) return multiply(field, {c[i], a[i], b[i], Update::assign});
    fill(field, c[i], [&](const View& product) {
      multiply(field,
               {product, working_copy(field, a[i]), working_copy(field, b[i]), Update::assign});
    });
  });
  return c.array();
}

py::array rank(const Field& field, const py::array& array) {
  const Stack a(field, array);
  check_size(8 * static_cast<double>(a.size()), "the result");
  py::array_t<int64_t> ranks(a.shape());
  a.eliminate_each([&, out = ranks.mutable_data()](size_t i) {
    out[i] = static_cast<int64_t>(find_pivots(field, working_copy(field, a[i])).size());
  });
  return ranks;
}

py::array determinants(const Field& field, const py::array& array) {
  const Stack a = square_stack(field, array);
  py::array result = new_like(array, a.shape());
  const size_t size = field.element_size();
  a.eliminate_each([&, out = bytes_of(result)](size_t i) {
    store_element(out + i * size, size, determinant(field, working_copy(field, a[i])));
  });
  return result;
}

py::array reduced(const Field& field, const py::array& array, size_t pivot_columns) {
  const Stack a(field, array);
  require(pivot_columns <= a.columns(), "more pivot columns than columns");
  const Stack result = new_stack(field, array, a, a.rows(), a.columns());
  a.eliminate_each([&](size_t i) {
    transform(field, result[i].column_range(0, pivot_columns), a[i].column_range(0, pivot_columns),
              [&](const View& left) {
                transform(field, result[i].columns_from(pivot_columns),
                          a[i].columns_from(pivot_columns),
                          [&](const View& right) { row_reduce(field, left, right); });
              });
  });
  return result.array();
}

py::array inverse(const Field& field, const py::array& array) {
  const Stack a = square_stack(field, array);
  const Stack result = new_stack(field, array, a, a.rows(), a.rows());
  a.eliminate_each([&](size_t i) {
    fill(field, result[i],
         [&](const View& out) { invert_matrix(field, out, working_copy(field, a[i])); });
  });
  return result.array();
}

py::array solution(const Field& field, const py::array& left, const py::array& right) {
  const Stack a(field, left);
  const Stack b(field, right);
  require(a.shape() == b.shape() && a.rows() == b.rows(), "the shapes do not match");
  const Stack x = new_stack(field, left, a, a.columns(), b.columns());
  a.for_each(a.rows() + b.columns(), [&](size_t i) {
    fill(field, x[i], [&](const View& out) {
      solve(field, out, working_copy(field, a[i]), working_copy(field, b[i]));
    });
  });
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

}  // namespace

void bind_linalg(py::class_<Field>& field) {
  field.def("matmul", matmul)
      .def("rank", rank)
      .def("determinant", determinants)
      .def("row_reduce", reduced)
      .def("inverse", inverse)
      .def("solve", solution)
      .def("plu", plu)
      .def("null_space", null_basis);
}

}  // namespace fewbits::bindings
