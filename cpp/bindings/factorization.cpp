#include <algorithm>
#include <cmath>

#include "bindings/arrays.hpp"
#include "bindings/borrowed.hpp"
#include "bindings/input.hpp"
#include "factorization/covariances.hpp"
#include "factorization/measure.hpp"
#include "factorization/prefix.hpp"

namespace fewbits::bindings {
namespace {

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

Nodes nodes_of(const Reals& shifts, const Reals& weights, size_t most) {
  Nodes nodes{};
  nodes.count = length_of(shifts);
  require(length_of(weights) == nodes.count && nodes.count <= most, "too many or unequal nodes");
  std::copy_n(shifts.data(), nodes.count, nodes.shifts);
  std::copy_n(weights.data(), nodes.count, nodes.weights);
  return nodes;
}

Duals duals_of(const Reals& rows, const Reals& columns) {
  require(length_of(rows) == length_of(columns), "the weights must have one length");
  return {rows.data(), columns.data()};
}

Buffered buffered_of(const Reals& decay, const Reals& scale, const Reals& readout) {
  const size_t steps = length_of(scale);
  const size_t buffers = width_of(decay, steps);
  require(width_of(readout, steps) == buffers && buffers >= 1 && buffers <= most_buffers,
          "decay and readout must have the same 1 to 64 columns");
  return {steps, buffers, decay.data(), scale.data(), readout.data()};
}

Reals diagonal_binding(const Reals& shifts, const Reals& weights, const Reals& rows,
                       const Reals& columns) {
  const Nodes nodes = nodes_of(shifts, weights, most_nodes);
  const Duals duals = duals_of(rows, columns);
  const size_t steps = length_of(rows);
  Reals diagonal(rows.size());
  double* target = diagonal.mutable_data();
  run_released(cubic_cycles(steps, nodes.count, 8),
               [&] { gram_diagonal(nodes, duals, steps, target); });
  return diagonal;
}

py::tuple factor_binding(const Reals& shifts, const Reals& weights, const Reals& rows,
                         const Reals& columns) {
  const Nodes nodes = nodes_of(shifts, weights, most_buffers);
  const Duals duals = duals_of(rows, columns);
  const size_t steps = length_of(rows);
  const Shape shape{rows.size(), shifts.size()};
  Reals decay = new_like(Reals(0), shape);
  Reals scale(rows.size());
  Reals readout(shape);
  double* targets[]{decay.mutable_data(), scale.mutable_data(), readout.mutable_data()};
  run_released(cubic_cycles(steps, nodes.count, nodes.count),
               [&] { factor_gram(nodes, duals, steps, targets[0], targets[1], targets[2]); });
  return py::make_tuple(decay, scale, readout);
}

Reals variances_binding(const Reals& decay, const Reals& scale, const Reals& readout) {
  const Buffered strategy = buffered_of(decay, scale, readout);
  Reals variances(scale.size());
  double* target = variances.mutable_data();
  run_released(cubic_cycles(strategy.steps, strategy.buffers, strategy.buffers),
               [&] { buffered_variances(strategy, target); });
  return variances;
}

Reals covariances_binding(const Reals& decay, const Reals& scale, const Reals& readout,
                          const Integers& earlier, const Integers& later) {
  const Buffered strategy = buffered_of(decay, scale, readout);
  const auto count = static_cast<size_t>(earlier.size());
  const auto firsts = as_span(earlier, count);
  const int64_t* lasts = as_span(later, count).data();
  Reals covariances(earlier.size());
  double* target = covariances.mutable_data();
  run_released(cubic_cycles(strategy.steps + count, strategy.buffers, strategy.buffers),
               [&] { buffered_covariances(strategy, firsts, lasts, target); });
  return covariances;
}

Reals pull_back_binding(const Reals& decay, const Reals& scale, const Reals& readout,
                        const Reals& rows) {
  const Buffered strategy = buffered_of(decay, scale, readout);
  require(rows.ndim() == 2 && rows.shape(1) == scale.size(), "rows must have an entry a step");
  const auto count = static_cast<size_t>(rows.shape(0));
  Reals result(Shape{rows.shape(0), rows.shape(1)}, rows.data());
  double* target = result.mutable_data();
  run_released(cubic_cycles(strategy.steps, strategy.buffers, count),
               [&] { pull_back(strategy, count, target); });
  return result;
}

py::array integers_of(py::handle object) {
  require(py::isinstance<Integers>(object) && is_contiguous(object), "expected contiguous int64");
  return as_array(object);
}

py::object products_binding(py::handle matrix, py::handle vector, py::handle factor,
                            py::handle shift, py::handle noise, py::handle divisor) {
  const size_t rows = length_of(integers_of(noise));
  const size_t columns = width_of(integers_of(matrix), rows);
  const Scaling scaling{factor.cast<uint64_t>(), shift.cast<size_t>(), divisor.cast<double>()};
  require(length_of(integers_of(vector)) == columns && scaling.shift < 191,
          "the shapes or the shift are wrong");
  Reals result = fresh<double>(extents_of(noise));
  auto* const target = result.mutable_data();
  const auto items = [](py::handle array) {
    return reinterpret_cast<const int64_t*>(data_of(array));
  };
  const int64_t* sources[]{items(matrix), items(vector), items(noise)};
  run_released(cubic_cycles(rows, columns, 1), [&] {
    noisy_products(sources[0], rows, columns, sources[1], scaling, sources[2], target);
  });
  return result;
}

// A copy, if `values` is a clean vector of so many whole numbers, and their total is far from the
// limit.
template <class T>
py::object copied_counts(py::handle values, py::ssize_t cells) {
  constexpr uint64_t most_records = uint64_t{1} << 52;
  const auto array = clean_array<T>(values);
  if (!array || array->ndim() != 1 || array->size() != cells) return {};
  auto copy = fresh<int64_t>(static_cast<size_t>(cells));
  const std::span counts(copy.mutable_data(), static_cast<size_t>(cells));
  uint64_t total = 0;
  for (size_t i = 0;
       const T value : std::span(static_cast<const T*>(array->data()), counts.size())) {
    if (!(value > -T{most_records} && value < T{most_records})) return {};
    const auto count = static_cast<int64_t>(value);
    total += static_cast<uint64_t>(std::abs(count));
    if (static_cast<T>(count) != value || total > most_records) return {};
    counts[i++] = count;
  }
  return copy;
}

py::object histogram_shortcut(py::handle values, py::handle /*labels*/, py::handle cells) {
  const std::optional<py::ssize_t> size = short_integer(cells);
  if (!size) return {};
  const py::object counts = copied_counts<int64_t>(values, *size);
  return counts ? counts : copied_counts<double>(values, *size);
}

}  // namespace

void bind_factorization(py::module_& module) {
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
  def_direct<products_binding>(module, "noisy_products");
  def_shortcut<histogram_shortcut>(module, "histogram_shortcut");
}

}  // namespace fewbits::bindings
