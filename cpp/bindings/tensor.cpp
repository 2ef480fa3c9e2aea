// Exact rank-1 completion, and the entries of any fit.
#include "bindings/tensor.hpp"

#include <pybind11/stl.h>

#include <numeric>

#include "bindings/direct.hpp"
#include "tensor/finite_solver.hpp"
#include "tensor/layout.hpp"
#include "tensor/least_squares.hpp"
#include "tensor/magnitudes.hpp"
#include "tensor/predictor.hpp"

namespace fewbits::bindings {
namespace {

using namespace py::literals;
using tensor::Peeling;
using tensor::Predictor;

template <class T, class Range, class Projection = std::identity>
py::array_t<T> to_array(const Range& items, Projection projection = {}) {
  py::array_t<T> array(static_cast<py::ssize_t>(items.size()));
  std::ranges::transform(
      items, array.mutable_data(), [](auto x) { return static_cast<T>(x); }, projection);
  return array;
}

double cycles_for(const tensor::Entries& entries) {
  return 100.0 * static_cast<double>(entries.rows * entries.modes + entries.size);
}

Peeling peel(const Plain<uint32_t>& coordinates, size_t size) {
  const tensor::Entries entries = as_entries(coordinates, size);
  return run_released(cycles_for(entries), [&] { return Peeling(entries); });
}

py::object anchor_of(const Peeling& peeling) {
  const auto& steps = peeling.inner.empty() ? peeling.fringe : peeling.inner;
  if (steps.empty()) return py::none();
  return to_array<uint32_t>(peeling.entries.row(steps.front().row));
}

py::tuple solve_signs(const Peeling& peeling, const Plain<bool>& negative) {
  const std::span<const bool> flags = as_span(negative, peeling.entries.rows);
  const tensor::Signs signs = run_released(cycles_for(peeling.entries), [&] {
    return tensor::solve_signs(peeling, {bytes_of(negative), flags.size()});
  });
  return py::make_tuple(to_array<bool>(signs.is_negative), to_indices(signs.contradicted),
                        to_array<uint64_t>(signs.null_space.sample),
                        to_array<bool>(signs.null_space.is_free), signs.eliminations);
}

py::tuple null_residues(const Peeling& peeling, uint64_t prime, bool eliminate) {
  require(prime >> 32 != 0 && prime >> 63 == 0, "the prime must lie between 2^32 and 2^63");
  const tensor::NullSpace space = run_released(cycles_for(peeling.entries), [&] {
    return tensor::null_residues(peeling, prime, eliminate);
  });
  return py::make_tuple(to_array<uint64_t>(space.sample), to_array<bool>(space.is_free));
}

py::tuple solve_magnitudes(const Peeling& peeling, const Plain<double>& values, double rounding,
                           double tolerance, size_t max_iterations, bool factorise) {
  using tensor::Magnitude;
  const std::span<const double> observed = as_span(values, peeling.entries.rows);
  const tensor::Magnitudes result = run_released(cycles_for(peeling.entries), [&] {
    return tensor::solve_magnitudes(peeling, observed, {rounding, tolerance, max_iterations},
                                    factorise);
  });
  return py::make_tuple(to_array<double>(result.factors, &Magnitude::mantissa),
                        to_array<int64_t>(result.factors, &Magnitude::exponent),
                        to_array<double>(result.factors, &Magnitude::drift), result.misfit,
                        result.worst_row, result.iterations, result.has_converged);
}

py::tuple least_squares(const Plain<uint32_t>& coordinates, size_t size,
                        const Plain<double>& targets, const std::optional<Plain<double>>& weights,
                        double reduction, size_t max_iterations) {
  const tensor::Entries entries = as_entries(coordinates, size);
  const double* target = as_span(targets, entries.rows).data();
  const double* weight = weights ? as_span(*weights, entries.rows).data() : nullptr;
  py::array_t<double> solution(static_cast<py::ssize_t>(size));
  double* x = solution.mutable_data();
  const auto [iterations, has_converged] = run_released(cycles_for(entries), [&] {
    tensor::LeastSquares solver(entries, [=](size_t i) { return weight ? weight[i] : 1.0; });
    solver.set_targets(x, [=](size_t i, auto) { return tensor::Pair{target[i], 0}; });
    const auto outcome = solver.solve(reduction, max_iterations);
    std::ranges::transform(solver.solution(), x, [](tensor::Pair pair) { return pair[0]; });
    return outcome;
  });
  return py::make_tuple(solution, iterations, has_converged);
}

Predictor make_predictor(const std::vector<size_t>& shape, const Plain<double>& mantissas,
                         const Plain<int64_t>& exponents, const Plain<uint64_t>& sign_words,
                         const Plain<uint64_t>& residues, uint64_t prime,
                         const Plain<double>& drifts, double largest_drift, double tolerance) {
  require(prime % 2 == 1, "the prime must be odd");
  const size_t size = size_of(shape);
  const auto mantissa = as_span(mantissas, size);
  const auto exponent = as_span(exponents, size);
  const auto sign_word = as_span(sign_words, size);
  const auto residue = as_span(residues, size);
  const auto drift = as_span(drifts, size);
  tensor::Table<Predictor::Coordinate> coordinates(size);
  for (size_t j = 0; j < size; ++j) {
    coordinates[j] = {mantissa[j], exponent[j], sign_word[j], residue[j], drift[j]};
  }
  return {shape, std::move(coordinates), prime, {largest_drift, tolerance}};
}

// None unless `given` is a plain matrix of native integers, with one column per mode.
py::object predict(py::handle self, py::handle given) {
  const Predictor* predictor = held<Predictor>(self);
  require(predictor != nullptr, "expected a Predictor");
  if (Py_TYPE(given.ptr()) != py::detail::npy_api::get().PyArray_Type_) return py::none();
  const auto indices = py::reinterpret_borrow<py::array>(given);
  const py::dtype dtype = indices.dtype();
  if ((dtype.kind() != 'i' && dtype.kind() != 'u') || dtype.byteorder() == '>' ||
      indices.ndim() != 2 || indices.shape(1) != std::ssize(predictor->shape())) {
    return py::none();
  }
  const tensor::Queries queries{
      bytes_of(indices),  static_cast<size_t>(indices.shape(0)), indices.strides(0),
      indices.strides(1), static_cast<size_t>(dtype.itemsize()), dtype.kind() == 'i'};
  check_size(static_cast<double>(queries.rows) * sizeof(double), "the result");
  py::array_t<double> entries(indices.shape(0));
  const Predictor::Outcome outcome =
      run_released(4.0 * static_cast<double>(indices.size()),
                   [&, out = entries.mutable_data()] { return predictor->predict(out, queries); });
  return py::make_tuple(entries, outcome.drift, outcome.are_inside);
}

py::tuple dense(const Predictor& predictor) {
  const std::vector<size_t>& shape = predictor.shape();
  const double size = std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>{});
  check_size(size * sizeof(double), "the dense tensor");
  py::array_t<double> entries(shape);
  const double drift = run_released(
      size, [&, out = entries.mutable_data()] { return predictor.fill_dense(out).drift; });
  return py::make_tuple(entries, drift);
}

// None if an index is out of range.
py::object coordinates_of(const std::vector<size_t>& shape,
                          const py::array_t<int64_t, 0>& indices) {
  require(size_of(shape) < UINT32_MAX && has_flags(indices, aligned) && indices.ndim() == 2 &&
              indices.shape(1) == std::ssize(shape),
          "expected an aligned matrix, with one column per mode");
  check_size(real(indices.size()) * sizeof(uint32_t), "the indices");
  Plain<uint32_t> coordinates(Shape{indices.shape(0), indices.shape(1)});
  uint32_t* next = coordinates.mutable_data();
  const auto index = indices.unchecked<2>();
  bool are_inside = true;
  run_released(2 * real(indices.size()), [&] {
    for_each_polled(static_cast<size_t>(index.shape(0)), 2 * real(shape.size()), [&](size_t row) {
      size_t offset = 0;
      for (size_t mode = 0; mode < shape.size(); offset += shape[mode++]) {
        const auto position = static_cast<size_t>(index(row, mode));
        are_inside &= position < shape[mode];
        *next++ = static_cast<uint32_t>(offset + position);
      }
    });
  });
  return are_inside ? py::object(coordinates) : py::none();
}

double largest_sum(const std::vector<size_t>& shape, const Plain<bool>& live,
                   const Plain<double>& terms) {
  const size_t size = size_of(shape);
  const bool* flags = as_span(live, size).data();
  const double* items = as_span(terms, size).data();
  return run_released(2 * real(size), [&] { return tensor::largest_sum(shape, flags, items); });
}

py::tuple balance(const std::vector<size_t>& shape, const Plain<bool>& live,
                  const Plain<bool>& zero, const Plain<double>& factors,
                  const Plain<int64_t>& powers) {
  const size_t size = size_of(shape);
  const bool* lives = as_span(live, size).data();
  const bool* zeros = as_span(zero, size).data();
  auto mantissas = to_array<double>(as_span(factors, size));
  auto exponents = to_array<int64_t>(as_span(powers, size));
  run_released(15 * real(size),
               [&, first = mantissas.mutable_data(), second = exponents.mutable_data()] {
                 tensor::balance(shape, lives, zeros, first, second);
               });
  return py::make_tuple(mantissas, exponents);
}

}  // namespace

void bind_tensor(py::module_& module) {
  py::class_<Peeling>(module, "Peeling", py::is_final())
      .def(py::init(&peel), "coordinates"_a.noconvert(), "size"_a, py::keep_alive<1, 2>())
      .def_property_readonly("live", [](const Peeling& p) { return to_array<bool>(p.is_live); })
      .def_property_readonly("core", [](const Peeling& p) { return to_array<uint32_t>(p.core); })
      .def_property_readonly("anchor", &anchor_of)
      .def("solve_signs", &solve_signs, "negative"_a.noconvert())
      .def("null_residues", &null_residues, "prime"_a, "eliminate"_a)
      .def("solve_magnitudes", &solve_magnitudes, "values"_a.noconvert(), "rounding"_a,
           "tolerance"_a, "max_iterations"_a, "factorise"_a = false);
  py::class_<Predictor>(module, "Predictor", py::is_final())
      .def(py::init(&make_predictor), "shape"_a, "mantissas"_a.noconvert(),
           "exponents"_a.noconvert(), "sign_words"_a.noconvert(), "residues"_a.noconvert(),
           "prime"_a, "drifts"_a.noconvert(), "largest_drift"_a, "tolerance"_a)
      .def("dense", &dense);
  def_direct<predict>(module.attr("Predictor"), "predict");
  module.def("tensor_coordinates", coordinates_of, "shape"_a, "indices"_a);
  module.def("tensor_largest_sum", largest_sum, "shape"_a, "live"_a, "terms"_a);
  module.def("tensor_balance", balance, "shape"_a, "live"_a, "zero"_a, "factors"_a, "powers"_a);
  module.def("tensor_least_squares", &least_squares, "coordinates"_a.noconvert(), "size"_a,
             "targets"_a.noconvert(), "weights"_a.noconvert(), "reduction"_a, "max_iterations"_a);
}

}  // namespace fewbits::bindings
