// Releasing the GIL for a long call.
#pragma once

#include <pybind11/pybind11.h>

#include <limits>
#include <optional>

#include "runtime/parallel.hpp"

namespace fewbits::bindings {

struct NoReport {
  void operator()() const {}
};

inline constexpr double long_call = std::numeric_limits<double>::infinity();

// Runs `work`, which touches no Python object. If it may take longer than handing over the GIL
// does, the GIL is released and Ctrl-C stops it. Each check for that also runs `report`.
template <class Work, class Report = NoReport>
decltype(auto) run_released(double cycles, const Work& work, const Report& report = {}) {
  std::optional<pybind11::gil_scoped_release> release;
  if (cycles > 2e4) release.emplace();
  const Call call([&report] {
    const pybind11::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
    report();
  });
  return work();
}

}  // namespace fewbits::bindings
