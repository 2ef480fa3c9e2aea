#include <pybind11/stl.h>

#include <numeric>

#include "bindings/batch.hpp"
#include "bindings/tensor.hpp"
#include "tensor/descent.hpp"
#include "tensor/votes.hpp"
#include "tensor/walk.hpp"

namespace fewbits::bindings {
namespace {

double pass_cycles(const tensor::Entries& entries) {
  return 10.0 * static_cast<double>(entries.rows * entries.modes + entries.size);
}

py::tuple newton_step(const Plain<uint32_t>& coordinates, const Plain<double>& curvatures,
                      const Plain<double>& scales, const Plain<double>& descent, double damping,
                      double reduction) {
  const tensor::Entries entries = as_entries(coordinates, static_cast<size_t>(scales.size()));
  const tensor::NewtonSystem system{as_span(curvatures, entries.rows).data(),
                                    as_span(scales, entries.size).data(),
                                    as_span(descent, entries.size).data(), damping};
  Plain<double> step(scales.size());
  double* out = step.mutable_data();
  const bool is_convex = run_released(30 * pass_cycles(entries), [&] {
    return tensor::newton_step(entries, system, reduction, out);
  });
  return py::make_tuple(step, is_convex);
}

void sweep(const Plain<uint32_t>& coordinates, const Plain<double>& values, Plain<double> factors,
           bool positive) {
  const tensor::Entries entries = as_entries(coordinates, static_cast<size_t>(factors.size()));
  const double* targets = as_span(values, entries.rows).data();
  double* out = factors.mutable_data();
  run_released(pass_cycles(entries), [&] { tensor::sweep(entries, targets, positive, out); });
}

Plain<bool> vote_on_signs(const Plain<uint32_t>& coordinates, size_t size,
                          const Plain<double>& evidence, const Plain<int64_t>& seeds) {
  const tensor::Entries entries = as_entries(coordinates, size);
  const double* votes = as_span(evidence, entries.rows).data();
  const std::span<const int64_t> order = as_span(seeds, entries.rows);
  require(std::ranges::all_of(order, [&](uint64_t row) { return row < entries.rows; }),
          "a seed must be a row");
  Plain<bool> flips(static_cast<py::ssize_t>(size));
  bool* out = flips.mutable_data();
  run_released(10 * pass_cycles(entries),
               [&] { tensor::vote_on_signs(entries, votes, order.data(), out); });
  return flips;
}

py::array_t<int64_t> sample_hitting_time(const std::vector<uint32_t>& shape, size_t core_limit,
                                         const py::tuple& batch, uint64_t null_mask) {
  require(!shape.empty() && shape.size() <= tensor::max_modes && std::ranges::min(shape) > 0 &&
              std::accumulate(shape.begin(), shape.end(), size_t{0}) < UINT32_MAX,
          "the tensor is empty, or past the size limits");
  return sample<int64_t>(batch, {}, [&](random::Replicates& replicates, int64_t* times) {
    tensor::sample_hitting_time(shape, core_limit, null_mask, replicates, times);
  });
}

}  // namespace

void bind_tensor_fit(py::module_& module) {
  module.def("tensor_newton_step", newton_step, exact("coordinates"), exact("curvatures"),
             exact("scales"), exact("descent"), py::arg("damping"), py::arg("reduction"));
  module.def("tensor_sweep", sweep, exact("coordinates"), exact("values"), exact("factors"),
             py::arg("positive"));
  module.def("vote_on_signs", vote_on_signs, exact("coordinates"), py::arg("size"),
             exact("evidence"), exact("seeds"));
  module.def("sample_hitting_time", sample_hitting_time, py::arg("shape"), py::arg("core_limit"),
             py::arg("batch"), py::arg("null_mask") = UINT64_MAX);
}

}  // namespace fewbits::bindings
