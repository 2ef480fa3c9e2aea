// The places of labels, which are matched as a dict's keys are. Unlike a dict it takes many labels
// at once, so their cache misses overlap, and it makes no object for a place.
#pragma once

#include "bindings/common.hpp"

namespace fewbits::bindings {

void bind_label_table(const py::module_& module);

}  // namespace fewbits::bindings
