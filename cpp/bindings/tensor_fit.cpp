#include "bindings/common.hpp"

namespace fewbits::bindings {

void bind_tensor_fit([[maybe_unused]] py::module_& module) {}

}  // namespace fewbits::bindings
