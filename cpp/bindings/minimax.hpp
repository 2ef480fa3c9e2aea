#pragma once

#include "bindings/common.hpp"

namespace fewbits::bindings {

void bind_minimax(py::module_& module);

}  // namespace fewbits::bindings
