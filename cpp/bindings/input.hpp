// Clean input, recognised and converted without NumPy's discovery of types and shapes.
#pragma once

#include "bindings/common.hpp"

namespace fewbits::bindings {

void bind_input(py::module_& module);

// Whether no value is NaN or above `limit` in magnitude.
bool all_at_most(std::span<const double> values, double limit);

}  // namespace fewbits::bindings
