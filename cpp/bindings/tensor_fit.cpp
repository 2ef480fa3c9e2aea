#include <pybind11/stl.h>

#include <numeric>

#include "bindings/batch.hpp"
#include "bindings/tensor.hpp"
#include "tensor/poisson.hpp"
#include "tensor/squared.hpp"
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

py::tuple descend(const Plain<uint32_t>& coordinates, const std::vector<size_t>& shape,
                  const Plain<double>& values, Plain<double> factors, bool positive,
                  double tolerance, size_t limit) {
  const tensor::Entries entries = as_entries(coordinates, size_of(shape));
  const double* targets = as_span(values, entries.rows).data();
  const std::span out(factors.mutable_data(), as_span(factors, entries.size).size());
  const auto [iterations, success] = run_released(300 * pass_cycles(entries), [&] {
    return tensor::descend(entries, shape, targets, positive, {tolerance, limit}, out);
  });
  return py::make_tuple(iterations, success);
}

Plain<double> shrink(const Plain<uint32_t>& coordinates, const std::vector<size_t>& shape,
                     const Plain<double>& values, const Plain<double>& signs, double noise,
                     bool positive) {
  const tensor::Entries entries = as_entries(coordinates, size_of(shape));
  require(entries.modes == shape.size(), "expected one column per mode");
  const double* targets = as_span(values, entries.rows).data();
  Plain<double> means = to_array(as_span(signs, entries.size));
  const std::span out(means.mutable_data(), entries.size);
  run_released(100 * pass_cycles(entries),
               [&] { tensor::shrink(entries, shape, targets, noise, positive, out); });
  return means;
}

py::tuple match_sums(const Plain<uint32_t>& coordinates, const Plain<double>& sums,
                     double tolerance, size_t limit, const std::optional<py::function>& ask,
                     double vanishing, size_t patience) {
  const tensor::Entries entries = as_entries(coordinates, static_cast<size_t>(sums.size()));
  const auto targets = as_span(sums, entries.size);
  Plain<double> logs(sums.size());
  Plain<double> means(coordinates.shape(0));
  const std::span log_items(logs.mutable_data(), entries.size);
  const std::span mean_items(means.mutable_data(), entries.rows);
  tensor::Doubt doubt{{}, vanishing, patience};
  if (ask) {
    doubt.ask = [&ask] {
      const py::gil_scoped_acquire acquire;
      (*ask)();
    };
  }
  const auto [iterations, success] = run_released(300 * pass_cycles(entries), [&] {
    return tensor::match_sums(entries, targets, {tolerance, limit}, doubt, log_items, mean_items);
  });
  return py::make_tuple(logs, means, iterations, success);
}

bool fill_by_chain_ladder(Plain<double> totals) {
  require(totals.ndim() == 2 && totals.size() > 0, "expected a matrix that is not empty");
  const std::span cells(totals.mutable_data(), items_of(totals).size());
  const auto columns = static_cast<size_t>(totals.shape(1));
  return run_released(4 * real(cells.size()),
                      [&] { return tensor::fill_by_chain_ladder(cells, columns); });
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
  module.attr("TENSOR_LEAST_DAMPING") = tensor::least_damping;
  module.def("tensor_descend", descend, exact("coordinates"), py::arg("shape"), exact("values"),
             exact("factors"), py::arg("positive"), py::arg("tolerance"), py::arg("limit"));
  module.def("tensor_shrink", shrink, exact("coordinates"), py::arg("shape"), exact("values"),
             exact("signs"), py::arg("noise"), py::arg("positive"));
  module.def("tensor_match_sums", match_sums, exact("coordinates"), exact("sums"),
             py::arg("tolerance"), py::arg("limit"), py::arg("ask"), py::arg("vanishing"),
             py::arg("patience"));
  module.def("fill_by_chain_ladder", fill_by_chain_ladder, exact("totals"));
  module.def("vote_on_signs", vote_on_signs, exact("coordinates"), py::arg("size"),
             exact("evidence"), exact("seeds"));
  module.def("sample_hitting_time", sample_hitting_time, py::arg("shape"), py::arg("core_limit"),
             py::arg("batch"), py::arg("null_mask") = UINT64_MAX);
}

}  // namespace fewbits::bindings
