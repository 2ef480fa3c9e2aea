// What the bindings of the urn models share.
#pragma once

#include "bindings/direct.hpp"

namespace fewbits::bindings {

void bind_urn_laws(py::module_& module);
void bind_urn_models(py::module_& module);
void bind_urn_samplers(py::module_& core, py::module_& module);

// Each is a Python Law. The types are positive.
py::object occupancy_law(int64_t types, int64_t draws);
py::object birthday_law(int64_t types);

// What a model keeps as `_sampler`: one of the core's functions, and its parameters.
py::object collector_sampler(const py::tuple& parameters);
py::object polya_sampler(const py::tuple& parameters);

}  // namespace fewbits::bindings
