#include <pybind11/stl.h>

#include <string>

#include "bindings/bytes.hpp"
#include "bindings/common.hpp"
#include "bindings/field_array.hpp"
#include "bindings/input.hpp"
#include "bindings/minimax.hpp"
#include "field/elementwise.hpp"
#include "linalg/product.hpp"
#include "linalg/solvers.hpp"

namespace fewbits::bindings {
namespace {

std::vector<std::string> available_simd() {
  std::vector<std::string> names;
  for (size_t tier = 0; tier < tier_count; ++tier) {
    if (is_available(static_cast<Tier>(tier))) names.emplace_back(name_of(static_cast<Tier>(tier)));
  }
  return names;
}

void set_simd(const std::string& name) {
  for (size_t tier = 0; tier < tier_count; ++tier) {
    if (name == name_of(static_cast<Tier>(tier))) return activate(static_cast<Tier>(tier));
  }
  throw py::value_error("there is no instruction set named " + name);
}

void translate(std::exception_ptr failure) {
  try {
    std::rethrow_exception(std::move(failure));
  } catch (const DivisionByZero& error) {
    py::set_error(PyExc_ZeroDivisionError, error.what());
  } catch (const NoSolution& error) {
    py::set_error(py::module_::import("numpy.linalg").attr("LinAlgError"), error.what());
  }
}

void bind_submodule(py::module_& parent, const char* name, void (*bind)(py::module_&)) {
  py::module_ module = parent.def_submodule(name);
  bind(module);
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("__version__") = FEWBITS_VERSION;
  module.attr("MAX_BYTES") = size_limit;
  py::register_local_exception_translator(translate);
  module.def("available_simd", available_simd);
  module.def("get_simd", [] { return name_of(active_tier()); });
  module.def("set_simd", set_simd, py::arg("name"));
  module.def("get_num_threads", thread_limit);
  module.def("set_num_threads", set_thread_limit, py::arg("count"));
  module.def("set_strassen_cutoff", set_strassen_cutoff, py::arg("size"));
  module.def("check_size", check_size, py::arg("size"), py::arg("name"));
  py::class_<Field> field = bind_field(module);
  bind_linalg(field);
  bind_gf2(module);
  bind_erasure(module);
  bind_bytes(module);
  bind_tensor_fit(module);
  bind_tensor(module);
  bind_simulation(module);
  bind_submodule(module, "counter", bind_counter);
  bind_submodule(module, "factorization", bind_factorization);
  bind_submodule(module, "field_array", bind_field_array);
  bind_submodule(module, "gof", bind_gof);
  bind_submodule(module, "input", bind_input);
  bind_submodule(module, "kernel_bandits", bind_kernel_bandits);
  bind_submodule(module, "minimax", bind_minimax);
  bind_submodule(module, "onebit", bind_onebit);
  bind_submodule(module, "pir", bind_pir);
  bind_submodule(module, "privacy", bind_privacy);
  bind_submodule(module, "probe_bandits", bind_probe_bandits);
}

}  // namespace fewbits::bindings
