#include "bindings/common.hpp"

namespace fewbits::bindings {

void bind_tensor([[maybe_unused]] py::module_& module) {}

}  // namespace fewbits::bindings
