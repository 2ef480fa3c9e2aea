// Reads Python's nested sequences of field elements.
#pragma once

#include "bindings/common.hpp"

namespace fewbits::bindings {

void bind_elements(py::class_<Field>& field);

}  // namespace fewbits::bindings
