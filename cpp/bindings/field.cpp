// Elementwise arithmetic and reductions.
#include <algorithm>
#include <array>

#include "bindings/arrays.hpp"
#include "bindings/elements.hpp"
#include "bindings/field_array.hpp"
#include "bindings/raw_arrays.hpp"
#include "field/broadcast.hpp"

namespace fewbits::bindings {
namespace {

using Extents = std::span<const py::ssize_t>;

std::optional<py::array> as_unsigned(py::handle object, size_t size) {
  if (!py::isinstance<py::array>(object)) return std::nullopt;
  auto array = py::reinterpret_borrow<py::array>(object);
  if (!holds_unsigned(array, size)) return std::nullopt;
  return array;
}

// Sets the operands' strides and their common shape, which has `axes` axes. False if there is none.
bool broadcast(std::span<const py::array> arrays, std::span<Source> sources, Strides& shape,
               size_t axes) {
  std::fill_n(shape.begin(), axes, 1);
  for (size_t i = 0; i < arrays.size(); ++i) {
    const py::array& array = arrays[i];
    Source& source = sources[i];
    source.data = bytes_of(array);
    source.element_size = array.itemsize();
    source.is_aligned = has_flags(array, aligned);
    const size_t missing = axes - array.ndim();
    for (size_t axis = 0; axis < axes; ++axis) {
      const py::ssize_t extent = axis < missing ? 1 : array.shape()[axis - missing];
      source.strides[axis] = extent == 1 ? 0 : array.strides()[axis - missing];
      if (extent == 1) continue;
      if (shape[axis] != 1 && shape[axis] != extent) return false;
      shape[axis] = extent;
    }
  }
  return true;
}

struct Job {
  double cycles;  // Per byte of the result.
  bool divides;
  bool first_may_be_scalar;
};

// The result of `work` on the broadcast operands; None if they or `out` will not do.
template <size_t Count>
py::object produce(const std::array<py::array, Count>& arrays, py::handle out, Job job,
                   const Broadcast::Work& work) {
  const py::array& model = arrays[0];
  std::array<Source, Count> sources;
  Strides extents;
  const Extents shape(extents.data(), std::max(model.ndim(), arrays.back().ndim()));
  if (shape.size() > max_axes || !broadcast(arrays, sources, extents, shape.size())) {
    return py::none();
  }
  sources.back().may_be_scalar = true;
  sources[0].may_be_scalar = job.first_may_be_scalar;
  const std::optional<py::array> target = as_unsigned(out, model.itemsize());
  if (!out.is_none() &&
      !(target && target->writeable() && std::ranges::equal(shape_of(*target), shape))) {
    return py::none();
  }
  if (std::ranges::count(shape, 0) != 0) return target ? *target : new_like(model, shape);
  auto bytes = static_cast<double>(model.itemsize());
  for (const py::ssize_t extent : shape) bytes *= static_cast<double>(extent);
  check_size(bytes, "the result");

  const bool is_dense = target && (has_flags(*target, contiguous) ||
                                   has_flags(*target, aligned | py::array::f_style));
  const Broadcast plan(shape, sources, is_dense ? target->strides() : nullptr);
  // A zero divisor must be found before `out` is written. A new result can be abandoned, so its
  // divisors are tested piece by piece, while they are in the cache.
  const bool in_place =
      is_dense && plan.is_safe_target(bytes_of(*target)) && (!job.divides || plan.is_flat());
  py::array result = in_place ? *target
                              : as_array(new_array(Py_TYPE(model.ptr()), raw(model).descr, shape,
                                                   plan.result_strides().data()));
  const double cycles = job.cycles * static_cast<double>(model.itemsize());
  run_released((cycles + 1) * static_cast<double>(plan.count()), [&, data = bytes_of(result)] {
    plan.run(data, job.divides && !in_place, cycles, work);
  });
  if (in_place || !target) return result;
  if (numpy().PyArray_CopyInto_(target->ptr(), result.ptr()) != 0) {
    throw py::error_already_set();
  }
  return *target;
}

template <Operation Chosen>
py::object binary(const Field& field, py::handle first, py::handle second, py::handle out) {
  return combined(field, Chosen, first, second, out);
}

template <bool Inverts>
py::object unary(const Field& field, py::handle operand, py::handle out) {
  const auto a = as_unsigned(operand, field.element_size());
  if (!a) return py::none();
  return produce<1>({*a}, out,
                    {.cycles = Inverts ? 1 : 0.3, .divides = Inverts, .first_may_be_scalar = false},
                    [&field](uint8_t* result, Operand only, Operand /*none*/, size_t count) {
                      (Inverts ? invert : negate)(field, result, only.data, count);
                    });
}

py::object raise_to(const Field& field, py::handle base, py::handle exponent, py::handle out) {
  const auto a = as_unsigned(base, field.element_size());
  const auto exponents = as_unsigned(exponent, sizeof(uint64_t));
  if (!a || !exponents) return py::none();
  return produce<2>({*a, *exponents}, out,
                    {.cycles = 32, .divides = false, .first_may_be_scalar = false},
                    [&field](uint8_t* result, Operand bases, Operand powers, size_t count) {
                      power(field, result, bases.data, powers, count);
                    });
}

template <Operation Chosen, bool Running>
py::array fold_middle(const Field& field, const py::array& array) {
  require_unsigned(array, field.element_size());
  require(array.ndim() == 3, "expected three axes");
  const std::array<py::ssize_t, 3> shape{array.shape(0), array.shape(1), array.shape(2)};
  py::array result =
      Running ? new_like(array, shape) : new_like(array, std::array{shape[0], shape[2]});
  const py::array a = contiguous_copy(array);
  run_released(static_cast<double>(a.size()), [&, out = bytes_of(result), data = bytes_of(a)] {
    (Running ? scan : fold)(field, Chosen, out, data, shape[0], shape[1], shape[2]);
  });
  return result;
}

// The ranges of NumPy's reduceat, in which one that would be empty holds its first term alone.
std::vector<int64_t> bounds_from(std::span<const int64_t> starts, int64_t length,
                                 bool skips_first) {
  std::vector<int64_t> bounds(2 * starts.size());
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t start = starts[i];
    if (start < 0 || start >= length) {
      throw py::index_error("indices must lie in [0, " + std::to_string(length) + "), got " +
                            std::to_string(start));
    }
    bounds[2 * i] = start + (skips_first ? 1 : 0);
    bounds[2 * i + 1] = i + 1 < starts.size() ? std::max(starts[i + 1], start + 1) : length;
  }
  return bounds;
}

template <Operation Chosen>
py::array fold_middle_ranges(const Field& field, const py::array& array,
                             const Plain<int64_t>& starts, bool skips_first) {
  require_unsigned(array, field.element_size());
  require(array.ndim() == 3, "expected three axes");
  const std::array<size_t, 3> shape{static_cast<size_t>(array.shape(0)),
                                    static_cast<size_t>(array.shape(1)),
                                    static_cast<size_t>(array.shape(2))};
  py::array result = new_like(array, std::array{array.shape(0), starts.size(), array.shape(2)});
  const std::vector<int64_t> bounds = bounds_from(items_of(starts), array.shape(1), skips_first);
  const py::array a = contiguous_copy(array);
  run_released(static_cast<double>(a.size()) * static_cast<double>(bounds.size()),
               [&, out = bytes_of(result), data = bytes_of(a)] {
                 fold_ranges(field, Chosen, out, data, shape, bounds);
               });
  return result;
}

template <Operation Chosen>
void update_cells(const Field& field, const py::array& cells, const Plain<int64_t>& positions,
                  const py::array& terms) {
  require_unsigned(cells, field.element_size());
  require_unsigned(terms, field.element_size());
  require(has_flags(cells, contiguous) && cells.writeable(), "expected contiguous, writable cells");
  require(terms.ndim() == 0 || terms.size() == positions.size(), "expected a term per position");
  const py::array flat = contiguous_copy(terms);
  run_released(10 * static_cast<double>(positions.size()),
               [&, data = bytes_of(cells), count = static_cast<size_t>(cells.size()),
                chosen = items_of(positions), operand = Operand{bytes_of(flat), flat.ndim() == 0}] {
                 combine_at(field, Chosen, data, count, chosen, operand);
               });
}

}  // namespace

py::object combined(const Field& field, Operation operation, py::handle first, py::handle second,
                    py::handle out) {
  if (Py_TYPE(first.ptr()) != Py_TYPE(second.ptr())) return py::none();
  const auto a = as_unsigned(first, field.element_size());
  const auto b = as_unsigned(second, field.element_size());
  if (!a || !b) return py::none();
  const bool divides = operation == Operation::divide;
  return produce<2>(
      {*a, *b}, out, {.cycles = divides ? 1 : 0.3, .divides = divides, .first_may_be_scalar = true},
      [&field, operation](uint8_t* result, Operand left, Operand right, size_t count) {
        combine(field, operation, result, left, right, count);
      });
}

py::object negated(const Field& field, py::handle operand, py::handle out) {
  return unary<false>(field, operand, out);
}

py::class_<Field> bind_field(const py::module_& module) {
  py::class_<Field> field(module, "Field", py::is_final());
  const auto a = py::arg("a");
  const auto b = py::arg("b");
  const auto out = py::arg("out") = py::none();
  const auto starts = py::arg("starts").noconvert();
  const auto skips_first = py::arg("skips_first");
  const auto positions = py::arg("positions").noconvert();
  field.def_static("binary", Field::binary, py::arg("degree"), py::arg("polynomial"))
      .def_static("prime", Field::prime, py::arg("order"))
      .def("add", binary<Operation::add>, a, b, out)
      .def("subtract", binary<Operation::subtract>, a, b, out)
      .def("multiply", binary<Operation::multiply>, a, b, out)
      .def("divide", binary<Operation::divide>, a, b, out)
      .def("negative", negated, a, out)
      .def("reciprocal", unary<true>, a, out)
      .def("power", raise_to, a, py::arg("exponents"), out)
      .def("sum", fold_middle<Operation::add, false>)
      .def("product", fold_middle<Operation::multiply, false>)
      .def("running_sum", fold_middle<Operation::add, true>)
      .def("running_product", fold_middle<Operation::multiply, true>)
      .def("range_sums", fold_middle_ranges<Operation::add>, a, starts, skips_first)
      .def("range_products", fold_middle_ranges<Operation::multiply>, a, starts, skips_first)
      .def("add_at", update_cells<Operation::add>, a, positions, b)
      .def("multiply_at", update_cells<Operation::multiply>, a, positions, b);
  bind_elements(field);
  return field;
}

}  // namespace fewbits::bindings
