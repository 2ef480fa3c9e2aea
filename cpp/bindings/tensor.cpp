// Exact rank-1 completion, and the entries of any fit.
#include "bindings/tensor.hpp"

#include <numeric>

#include "tensor/determinacy.hpp"
#include "tensor/layout.hpp"
#include "tensor/least_squares.hpp"
#include "tensor/magnitudes.hpp"
#include "tensor/predictor.hpp"

namespace fewbits::bindings {
namespace {

using tensor::Peeling;
using tensor::Predictor;

// Any number of such modes is within the limit on coordinates.
constexpr py::ssize_t most_modest_length = 1 << 18;

double cycles_for(const tensor::Entries& entries) {
  return 100.0 * static_cast<double>(entries.rows * entries.modes + entries.size);
}

// The equations of some entries, with the coordinates that they point to.
struct Equations {
  py::object coordinates;
  Peeling peeling;
  std::optional<tensor::Signs> solved;

  [[nodiscard]] const tensor::Signs& signs() const {
    if (!solved) throw py::value_error("the signs are not solved yet");
    return *solved;
  }
};

Equations peel(const py::object& coordinates, size_t size) {
  const tensor::Entries entries = as_entries(coordinates, size);
  return {coordinates, run_released(cycles_for(entries), [&] { return Peeling(entries); }), {}};
}

size_t solve_signs(Equations& equations, py::handle values) {
  const Peeling& peeling = equations.peeling;
  require(!equations.solved, "the signs are solved already");
  const auto items = vector_of<double>(values, peeling.entries.rows);
  equations.solved = run_released(cycles_for(peeling.entries), [&] {
    std::vector<uint8_t> is_negative(items.size());
    std::ranges::transform(items, is_negative.begin(), [](double value) { return value < 0; });
    return tensor::solve_signs(peeling, is_negative);
  });
  return equations.signs().contradicted.size();
}

py::tuple signs_of(const Equations& equations) {
  const tensor::Signs& signs = equations.signs();
  return py::make_tuple(array_of<bool>(signs.is_negative), array_of<int64_t>(signs.contradicted),
                        array_of<uint64_t>(signs.null_space.sample),
                        array_of<bool>(signs.null_space.is_free), signs.eliminations);
}

template <auto test>
bool passes(const Equations& equations) {
  return test(equations.peeling, equations.signs());
}

py::tuple determine(const Equations& equations, uint64_t prime, bool positive) {
  const Peeling& peeling = equations.peeling;
  const tensor::Signs& signs = equations.signs();
  require((prime >> 32 != 0 && prime >> 63 == 0) || tensor::is_tied(peeling, signs),
          "the prime must lie between 2^32 and 2^63");
  const tensor::Determinacy found = run_released(cycles_for(peeling.entries), [&] {
    return tensor::determine(peeling, signs, prime, positive);
  });
  const auto anchor = tensor::anchor_of(peeling);
  return py::make_tuple(array_of<bool>(peeling.is_live), array_of<bool>(found.is_free),
                        anchor.empty() ? py::object(py::none()) : array_of<uint32_t>(anchor),
                        array_of<uint64_t>(found.sign_words), array_of<uint64_t>(found.residues));
}

py::tuple solve_magnitudes(const Equations& equations, py::handle values, double rounding,
                           double tolerance, size_t max_iterations, bool factorise) {
  using tensor::Magnitude;
  const Peeling& peeling = equations.peeling;
  const std::span<const double> observed = vector_of<double>(values, peeling.entries.rows);
  const tensor::Magnitudes result = run_released(cycles_for(peeling.entries), [&] {
    return tensor::solve_magnitudes(peeling, observed, {rounding, tolerance, max_iterations},
                                    factorise);
  });
  if (equations.solved) {
    const auto& is_negative = equations.solved->is_negative;
    for (size_t j = 0; j < is_negative.size(); ++j) {
      result.factors[j].mantissa *= 1 - 2 * is_negative[j];
    }
  }
  return py::make_tuple(array_of<double>(result.factors, &Magnitude::mantissa),
                        array_of<int64_t>(result.factors, &Magnitude::exponent),
                        array_of<double>(result.factors, &Magnitude::drift), result.misfit,
                        result.worst_row, result.iterations, result.has_converged);
}

py::tuple least_squares(py::handle coordinates, size_t size, py::handle targets, py::handle weights,
                        double reduction, size_t max_iterations) {
  const tensor::Entries entries = as_entries(coordinates, size);
  const double* target = vector_of<double>(targets, entries.rows).data();
  const double* weight =
      weights.is_none() ? nullptr : vector_of<double>(weights, entries.rows).data();
  Reals solution = fresh<double>(size);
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

double largest_sum(py::handle lengths, py::handle live, py::handle terms) {
  const std::vector<size_t> shape = lengths_of(lengths);
  const size_t size = size_of(shape);
  const bool* flags = vector_of<bool>(live, size).data();
  const double* items = vector_of<double>(terms, size).data();
  return run_released(2 * real(size), [&] { return tensor::largest_sum(shape, flags, items); });
}

Predictor make_predictor(py::handle lengths, py::handle live, py::handle mantissas,
                         py::handle exponents, py::handle sign_words, py::handle residues,
                         uint64_t prime, py::handle drifts, double tolerance) {
  require(prime % 2 == 1, "the prime must be odd");
  std::vector<size_t> shape = lengths_of(lengths);
  const size_t size = size_of(shape);
  const std::tuple arrays{realigned<double>(mantissas), realigned<int64_t>(exponents),
                          realigned<uint64_t>(sign_words), realigned<uint64_t>(residues),
                          realigned<double>(drifts)};
  const auto [mantissa, exponent, sign_word, residue, drift] =
      std::apply([=](const auto&... array) { return std::tuple(as_span(array, size)...); }, arrays);
  const double largest_drift = largest_sum(lengths, live, std::get<4>(arrays));
  tensor::Table<Predictor::Coordinate> coordinates(size);
  for (size_t j = 0; j < size; ++j) {
    coordinates[j] = {mantissa[j], exponent[j], sign_word[j], residue[j], drift[j]};
  }
  return {std::move(shape), std::move(coordinates), prime, {largest_drift, tolerance}};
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
  Reals entries = fresh<double>(queries.rows);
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
py::object coordinates_of(py::handle lengths, py::handle given) {
  const std::vector<size_t> shape = lengths_of(lengths);
  require(py::isinstance<py::array_t<int64_t, 0>>(given), "expected int64");
  const py::array indices = as_array(given);
  require(size_of(shape) < UINT32_MAX && has_flags(indices, aligned) && indices.ndim() == 2 &&
              indices.shape(1) == std::ssize(shape),
          "expected an aligned matrix, with one column per mode");
  check_size(real(indices.size()) * sizeof(uint32_t), "the indices");
  auto coordinates = fresh<uint32_t>(shape_of(indices));
  uint32_t* next = coordinates.mutable_data();
  const auto index = indices.unchecked<int64_t, 2>();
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

// The checked shape, coordinates and values, if all three are short and clean; otherwise None.
py::object observe(py::handle shape, py::handle indices, py::handle values) {
  // A tuple of indices may hold one array for each mode.
  if (!is_list_or_tuple(shape) || PyTuple_Check(indices.ptr())) return py::none();
  const auto is_modest = [](py::handle length) {
    const py::ssize_t count = short_integer(length).value_or(0);
    return 0 < count && count <= most_modest_length;
  };
  const Arguments lengths = listed(shape);
  const py::ssize_t modes = std::ssize(lengths);
  if (modes == 0 || lengths.size() > tensor::max_modes ||
      !std::ranges::all_of(lengths, is_modest)) {
    return py::none();
  }
  const auto rows = few_numbers<int64_t>(indices);
  const auto reals = rows ? few_numbers<double>(values) : std::nullopt;
  if (!reals || reals->ndim() != 1 ||
      !std::ranges::equal(shape_of(*rows), std::array{reals->size(), modes}) ||
      !all_at_most(items_of(*reals), std::numeric_limits<double>::max())) {
    return py::none();
  }
  const py::object coordinates = coordinates_of(shape, *rows);
  if (coordinates.is_none()) return py::none();
  return py::make_tuple(owned(PySequence_Tuple(shape.ptr())), coordinates, *reals);
}

Plain<int64_t> indices_of(py::handle lengths, py::handle flags) {
  const std::vector<size_t> shape = lengths_of(lengths);
  const auto items = items_of(borrowed<bool>(flags));
  const size_t modes = shape.size();
  require(size_of(shape) > 0 && std::accumulate(shape.begin(), shape.end(), 1.0,
                                                std::multiplies<double>{}) == real(items.size()),
          "expected a flag for each entry");
  const py::ssize_t count = std::ranges::count(items, true);
  check_size(real(count) * real(modes) * sizeof(int64_t), "the indices");
  auto indices = fresh<int64_t>(std::array{count, std::ssize(shape)});
  run_released(5 * real(items.size()),
               [&, next = indices.mutable_data()] { tensor::list_entries(shape, items, next); });
  return indices;
}

py::tuple balance(py::handle lengths, py::handle live, py::handle zero, py::handle factors,
                  py::handle powers) {
  const std::vector<size_t> shape = lengths_of(lengths);
  const size_t size = size_of(shape);
  const bool* lives = vector_of<bool>(live, size).data();
  const bool* zeros = vector_of<bool>(zero, size).data();
  auto mantissas = array_of<double>(vector_of<double>(factors, size));
  auto exponents = array_of<int64_t>(vector_of<int64_t>(powers, size));
  run_released(15 * real(size),
               [&, first = mantissas.mutable_data(), second = exponents.mutable_data()] {
                 tensor::balance(shape, lives, zeros, first, second);
               });
  return py::make_tuple(mantissas, exponents);
}

}  // namespace

void bind_tensor(py::module_& module) {
  py::class_<Equations>(module, "Peeling", py::is_final())
      .def(py::init(&peel))
      .def("live", [](const Equations& self) { return array_of<bool>(self.peeling.is_live); })
      .def("core_size", [](const Equations& self) { return self.peeling.core.size(); })
      .def("solve_signs", solve_signs)
      .def("signs", signs_of)
      .def("is_tied", passes<tensor::is_tied>)
      .def("has_deficient_core", passes<tensor::has_deficient_core>)
      .def("determine", determine)
      .def("solve_magnitudes", solve_magnitudes);
  py::class_<Predictor>(module, "Predictor", py::is_final())
      .def(py::init(&make_predictor))
      .def("dense", &dense);
  def_direct<predict>(module.attr("Predictor"), "predict");
  def_direct<observe>(module, "tensor_observe");
  module.def("tensor_coordinates", coordinates_of);
  module.def("tensor_indices", indices_of);
  module.def("tensor_largest_sum", largest_sum);
  module.def("tensor_balance", balance);
  module.def("tensor_least_squares", least_squares);
}

}  // namespace fewbits::bindings
