#include <algorithm>

#include "bindings/arrays.hpp"
#include "factorization/covariances.hpp"
#include "factorization/measure.hpp"
#include "factorization/prefix.hpp"

namespace fewbits::bindings {
namespace {

using Floats = Plain<double>;
using Integers = Plain<int64_t>;

size_t length_of(const py::array& vector) {
  require(vector.ndim() == 1 && vector.size() > 0, "expected a vector that is not empty");
  return static_cast<size_t>(vector.size());
}

size_t width_of(const py::array& matrix, size_t rows) {
  require(matrix.ndim() == 2 && static_cast<size_t>(matrix.shape(0)) == rows,
          "expected a matrix with one row for each entry of the vector");
  return static_cast<size_t>(matrix.shape(1));
}

Nodes nodes_of(const Floats& shifts, const Floats& weights, size_t most) {
  Nodes nodes{};
  nodes.count = length_of(shifts);
  require(length_of(weights) == nodes.count && nodes.count <= most, "too many or unequal nodes");
  std::copy_n(shifts.data(), nodes.count, nodes.shifts);
  std::copy_n(weights.data(), nodes.count, nodes.weights);
  return nodes;
}

Duals duals_of(const Floats& rows, const Floats& columns) {
  require(length_of(rows) == length_of(columns), "the weights must have one length");
  return {rows.data(), columns.data()};
}

Buffered buffered_of(const Floats& decay, const Floats& scale, const Floats& readout) {
  const size_t steps = length_of(scale);
  const size_t buffers = width_of(decay, steps);
  require(width_of(readout, steps) == buffers && buffers >= 1 && buffers <= most_buffers,
          "decay and readout must have the same 1 to 64 columns");
  return {steps, buffers, decay.data(), scale.data(), readout.data()};
}

Floats diagonal_binding(const Floats& shifts, const Floats& weights, const Floats& rows,
                        const Floats& columns) {
  const Nodes nodes = nodes_of(shifts, weights, most_nodes);
  const Duals duals = duals_of(rows, columns);
  const size_t steps = length_of(rows);
  Floats diagonal(rows.size());
  double* target = diagonal.mutable_data();
  run_released(cubic_cycles(steps, nodes.count, 8),
               [&] { gram_diagonal(nodes, duals, steps, target); });
  return diagonal;
}

py::tuple factor_binding(const Floats& shifts, const Floats& weights, const Floats& rows,
                         const Floats& columns) {
  const Nodes nodes = nodes_of(shifts, weights, most_buffers);
  const Duals duals = duals_of(rows, columns);
  const size_t steps = length_of(rows);
  const Shape shape{rows.size(), shifts.size()};
  Floats decay = new_like(Floats(0), shape);
  Floats scale(rows.size());
  Floats readout(shape);
  double* targets[]{decay.mutable_data(), scale.mutable_data(), readout.mutable_data()};
  run_released(cubic_cycles(steps, nodes.count, nodes.count),
               [&] { factor_gram(nodes, duals, steps, targets[0], targets[1], targets[2]); });
  return py::make_tuple(decay, scale, readout);
}

Floats variances_binding(const Floats& decay, const Floats& scale, const Floats& readout) {
  const Buffered strategy = buffered_of(decay, scale, readout);
  Floats variances(scale.size());
  double* target = variances.mutable_data();
  run_released(cubic_cycles(strategy.steps, strategy.buffers, strategy.buffers),
               [&] { buffered_variances(strategy, target); });
  return variances;
}

Floats covariances_binding(const Floats& decay, const Floats& scale, const Floats& readout,
                           const Integers& earlier, const Integers& later) {
  const Buffered strategy = buffered_of(decay, scale, readout);
  const auto count = static_cast<size_t>(earlier.size());
  const auto firsts = as_span(earlier, count);
  const int64_t* lasts = as_span(later, count).data();
  Floats covariances(earlier.size());
  double* target = covariances.mutable_data();
  run_released(cubic_cycles(strategy.steps + count, strategy.buffers, strategy.buffers),
               [&] { buffered_covariances(strategy, firsts, lasts, target); });
  return covariances;
}

Floats pull_back_binding(const Floats& decay, const Floats& scale, const Floats& readout,
                         const Floats& rows) {
  const Buffered strategy = buffered_of(decay, scale, readout);
  require(rows.ndim() == 2 && rows.shape(1) == scale.size(), "rows must have an entry a step");
  const auto count = static_cast<size_t>(rows.shape(0));
  Floats result(Shape{rows.shape(0), rows.shape(1)}, rows.data());
  double* target = result.mutable_data();
  run_released(cubic_cycles(strategy.steps, strategy.buffers, count),
               [&] { pull_back(strategy, count, target); });
  return result;
}

Floats products_binding(const Integers& matrix, const Integers& vector, size_t shift,
                        const Integers& noise) {
  const size_t rows = length_of(noise);
  const size_t columns = width_of(matrix, rows);
  require(length_of(vector) == columns && shift < 127, "the shapes or the shift are wrong");
  Floats result(noise.size());
  double* target = result.mutable_data();
  const int64_t* sources[]{matrix.data(), vector.data(), noise.data()};
  run_released(cubic_cycles(rows, columns, 1), [&] {
    noisy_products(sources[0], rows, columns, sources[1], shift, sources[2], target);
  });
  return result;
}

}  // namespace

void bind_factorization(py::module_& module) {
  const auto exact = [](const char* name) { return py::arg(name).noconvert(); };
  module.attr("MOST_NODES") = most_nodes;
  module.attr("MOST_BUFFERS") = most_buffers;
  module.def("gram_diagonal", diagonal_binding, exact("shifts"), exact("weights"), exact("rows"),
             exact("columns"));
  module.def("factor_gram", factor_binding, exact("shifts"), exact("weights"), exact("rows"),
             exact("columns"));
  module.def("buffered_variances", variances_binding, exact("decay"), exact("scale"),
             exact("readout"));
  module.def("buffered_covariances", covariances_binding, exact("decay"), exact("scale"),
             exact("readout"), exact("earlier"), exact("later"));
  module.def("pull_back", pull_back_binding, exact("decay"), exact("scale"), exact("readout"),
             exact("rows"));
  module.def("noisy_products", products_binding, exact("matrix"), exact("vector"), py::arg("shift"),
             exact("noise"));
}

}  // namespace fewbits::bindings
