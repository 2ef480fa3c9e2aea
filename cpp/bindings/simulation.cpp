#include "bindings/common.hpp"

namespace fewbits::bindings {

void bind_simulation([[maybe_unused]] py::module_& module) {}

}  // namespace fewbits::bindings
