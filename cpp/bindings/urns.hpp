#pragma once

#include <pybind11/pybind11.h>

namespace fewbits::bindings {

void bind_urns(pybind11::module_ module);

}  // namespace fewbits::bindings
