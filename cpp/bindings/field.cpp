// Elementwise arithmetic and reductions.
#include <algorithm>
#include <array>

#include "bindings/common.hpp"
#include "field/elementwise.hpp"

namespace fewbits::bindings {
namespace {

// The object as an array, if kernels can run straight along it.
std::optional<py::array> as_flat(py::handle object, size_t size) {
  if (!py::isinstance<py::array>(object)) return std::nullopt;
  auto array = py::reinterpret_borrow<py::array>(object);
  if (!has_flags(array, contiguous) || !holds_unsigned(array, size)) return std::nullopt;
  return array;
}

bool same_shape(const py::array& a, const py::array& b) {
  return std::ranges::equal(shape_of(a), shape_of(b));
}

Operand operand_of(const py::array& array, size_t count) {
  return {bytes_of(array), array.ndim() == 0 && count != 1};
}

// Writing `out` must not change an element of `operand` that is still to be read.
bool is_safe_target(const py::array& out, const py::array& operand) {
  if (out.data() == operand.data() && out.nbytes() == operand.nbytes()) return true;
  return bytes_of(out) + out.nbytes() <= bytes_of(operand) ||
         bytes_of(operand) + operand.nbytes() <= bytes_of(out);
}

// Runs compute(result, count) for a result shaped like `shaped`; None if `out` will not do.
template <class Compute>
py::object produce(const py::array& shaped, const py::array& other, py::handle out, double cycles,
                   const Compute& compute) {
  const std::optional<py::array> result =
      out.is_none() ? new_like(shaped, shape_of(shaped)) : as_flat(out, shaped.itemsize());
  if (!result) return py::none();
  if (!out.is_none() && !(result->writeable() && same_shape(*result, shaped) &&
                          is_safe_target(*result, shaped) && is_safe_target(*result, other))) {
    return py::none();
  }
  const auto count = static_cast<size_t>(shaped.size());
  uint8_t* data = bytes_of(*result);
  run_released(cycles * static_cast<double>(count), [&] { compute(data, count); });
  return *result;
}

template <Operation Chosen>
py::object binary(const Field& field, py::handle first, py::handle second, py::handle out) {
  if (Py_TYPE(first.ptr()) != Py_TYPE(second.ptr())) return py::none();
  const auto a = as_flat(first, field.element_size());
  const auto b = as_flat(second, field.element_size());
  if (!a || !b || (a->ndim() != 0 && b->ndim() != 0 && !same_shape(*a, *b))) return py::none();
  const py::array& shaped = a->ndim() == 0 ? *b : *a;
  const Operand left = operand_of(*a, shaped.size());
  const Operand right = operand_of(*b, shaped.size());
  return produce(shaped, a->ndim() == 0 ? *a : *b, out, 1, [&](uint8_t* result, size_t count) {
    combine(field, Chosen, result, left, right, count);
  });
}

template <auto Compute>
py::object unary(const Field& field, py::handle operand, py::handle out) {
  const auto a = as_flat(operand, field.element_size());
  if (!a) return py::none();
  const uint8_t* data = bytes_of(*a);
  return produce(*a, *a, out, 2,
                 [&](uint8_t* result, size_t count) { Compute(field, result, data, count); });
}

py::object raise_to(const Field& field, py::handle base, py::handle exponent, py::handle out) {
  const auto a = as_flat(base, field.element_size());
  const auto exponents = as_flat(exponent, sizeof(uint64_t));
  if (!a || !exponents || (exponents->ndim() != 0 && !same_shape(*a, *exponents)))
    return py::none();
  const uint8_t* data = bytes_of(*a);
  const Operand powers = operand_of(*exponents, a->size());
  return produce(*a, *exponents, out, 32,
                 [&](uint8_t* result, size_t count) { power(field, result, data, powers, count); });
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

}  // namespace

py::class_<Field> bind_field(const py::module_& module) {
  py::class_<Field> field(module, "Field", py::is_final());
  const auto a = py::arg("a");
  const auto b = py::arg("b");
  const auto out = py::arg("out") = py::none();
  field.def_static("binary", Field::binary, py::arg("degree"), py::arg("polynomial"))
      .def_static("prime", Field::prime, py::arg("order"))
      .def("add", binary<Operation::add>, a, b, out)
      .def("subtract", binary<Operation::subtract>, a, b, out)
      .def("multiply", binary<Operation::multiply>, a, b, out)
      .def("divide", binary<Operation::divide>, a, b, out)
      .def("negative", unary<negate>, a, out)
      .def("reciprocal", unary<invert>, a, out)
      .def("power", raise_to, a, py::arg("exponents"), out)
      .def("sum", fold_middle<Operation::add, false>)
      .def("product", fold_middle<Operation::multiply, false>)
      .def("running_sum", fold_middle<Operation::add, true>)
      .def("running_product", fold_middle<Operation::multiply, true>);
  return field;
}

}  // namespace fewbits::bindings
