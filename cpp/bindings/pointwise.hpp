// Functions of real numbers, bound as functions of arrays.
#pragma once

#include <algorithm>
#include <array>

#include "bindings/arrays.hpp"

namespace fewbits::bindings {

namespace pointwise {

template <class>
using Argument = const Reals&;

template <auto function, class... Numbers>
py::array apply(Argument<Numbers>... arguments) {
  constexpr double cycles = 60;
  const std::array<const Reals*, sizeof...(Numbers)> arrays{&arguments...};
  const Reals& model =
      **std::ranges::max_element(arrays, {}, [](const Reals* array) { return array->ndim(); });
  require(((arguments.ndim() == 0 || arguments.size() == model.size()) && ...),
          "expected single numbers, or arrays of one size");
  py::array values = new_like(model, shape_of(model));
  auto* results = static_cast<double*>(values.mutable_data());
  const auto size = static_cast<size_t>(model.size());
  const auto run = [=](auto... columns) {
    run_released(cycles * real(size), [=] {
      parallel_pieces(size, 4096, cycles, [=](size_t first, size_t count) {
        for (size_t i = first; i < first + count; ++i) {
          results[i] = function(columns.first[i * columns.second]...);
        }
      });
    });
  };
  run(std::pair(items_of(arguments).data(), static_cast<size_t>(arguments.ndim() > 0))...);
  return values;
}

template <auto function, class... Numbers>
constexpr auto over_arrays(double (*)(Numbers...)) {
  return apply<function, Numbers...>;
}

}  // namespace pointwise

// Each argument is a single number or an array, and the arrays have one size.
template <auto function>
void def_pointwise(py::module_& module, const char* name) {
  module.def(name, pointwise::over_arrays<function>(function));
}

}  // namespace fewbits::bindings
