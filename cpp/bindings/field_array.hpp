// What the shortcuts of field arrays share with the methods of `Field`.
#pragma once

#include "bindings/common.hpp"
#include "field/elementwise.hpp"

namespace fewbits::bindings {

// These give None if the operands or `out` will not do.
py::object combined(const Field& field, Operation operation, py::handle first, py::handle second,
                    py::handle out);
py::object read_elements(const Field& field, py::handle values, py::handle array_type);
py::object negated(const Field& field, py::handle operand, py::handle out);

// An uninitialised array with the type and dtype of `model`, whose type `GF` made.
py::object blank_like(py::handle model, std::span<const py::ssize_t> shape);

// Each takes arrays of the field's dtype, and declines all but single matrices of fitting shapes.
namespace matrix {
py::object product(const Field& field, py::handle left, py::handle right);
py::object rank(const Field& field, py::handle array);
py::object determinant(const Field& field, py::handle array);
py::object reduced(const Field& field, py::handle array);
py::object inverse(const Field& field, py::handle array);
py::object solution(const Field& field, py::handle left, py::handle right);
}  // namespace matrix

void bind_field_array(py::module_& module);

}  // namespace fewbits::bindings
