#include <pybind11/stl.h>

#include <numeric>

#include "bindings/batch.hpp"
#include "bindings/tensor.hpp"
#include "tensor/overshoot.hpp"
#include "tensor/poisson.hpp"
#include "tensor/votes.hpp"
#include "tensor/walk.hpp"

namespace fewbits::bindings {
namespace {

double pass_cycles(const tensor::Entries& entries) {
  return 10.0 * static_cast<double>(entries.rows * entries.modes + entries.size);
}

py::tuple newton_step(py::handle coordinates, const Plain<double>& curvatures,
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

// A Python Observations, which must outlive this.
struct Observations {
  explicit Observations(py::handle given)
      : shape(lengths_of(py::object(given.attr(interned<"layout">()).attr(interned<"shape">())))),
        entries(as_entries(given.attr(interned<"coordinates">()), size_of(shape))),
        values(vector_of<double>(given.attr(interned<"values">()), entries.rows).data()) {
    require(entries.modes == shape.size(), "expected one column per mode");
  }

  [[nodiscard]] const double* by_coordinate(py::handle vector) const {
    return vector_of<double>(vector, entries.size).data();
  }

  [[nodiscard]] tensor::Observed observed() const { return {entries, shape, values}; }

  // Runs work(observed), which takes about this many passes over the rows.
  template <class Work>
  [[nodiscard]] auto run(double passes, const Work& work) const {
    return run_released(passes * pass_cycles(entries), [&] { return work(observed()); });
  }

  std::vector<size_t> shape;
  tensor::Entries entries;
  const double* values;
};

Reals slice_sums(py::handle coordinates, size_t size, py::handle terms) {
  const tensor::Entries entries = as_entries(coordinates, size);
  const double* items = vector_of<double>(terms, entries.rows).data();
  Reals sums = fresh<double>(size);
  run_released(pass_cycles(entries), [&, out = sums.mutable_data()] {
    std::fill_n(out, size, 0);
    tensor::for_each_row(entries, out, [=](size_t i, std::span<const uint32_t> row) {
      for (const uint32_t j : row) out[j] += items[i];
    });
  });
  return sums;
}

Plain<uint64_t> hashes_of(py::handle coordinates, size_t size) {
  const tensor::Entries entries = as_entries(coordinates, size);
  auto hashes = fresh<uint64_t>(entries.rows);
  run_released(pass_cycles(entries), [&, out = hashes.mutable_data()] {
    for_each_polled(entries.rows, 10 * real(entries.modes), [&](size_t i) {
      uint64_t hash = 0;
      for (const uint32_t j : entries.row(i)) hash = random::mix(hash + j);
      out[i] = hash;
    });
  });
  return hashes;
}

double squared_error(py::handle given, py::handle factors) {
  const Observations data(given);
  return data.run(1, [fit = data.by_coordinate(factors)](const tensor::Observed& observed) {
    return tensor::squared_error(observed, fit);
  });
}

py::tuple descend(py::handle given, py::handle start, bool positive, double tolerance,
                  size_t limit) {
  const Observations data(given);
  Reals factors = array_of<double>(vector_of<double>(start, data.entries.size));
  const std::span out(factors.mutable_data(), data.entries.size);
  const auto [progress, loss, log_ratio] = data.run(300, [&](const tensor::Observed& observed) {
    const tensor::Progress ended = tensor::descend(observed, positive, {tolerance, limit}, out);
    return std::tuple(ended, tensor::squared_error(observed, out.data()),
                      tensor::log_ratio(observed, out.data()));
  });
  return py::make_tuple(loss, factors, progress.iterations, progress.success, log_ratio);
}

Reals shrink(py::handle given, py::handle signs, double loss, bool positive) {
  const Observations data(given);
  Reals means = array_of<double>(vector_of<double>(signs, data.entries.size));
  const std::span out(means.mutable_data(), data.entries.size);
  run_released(100 * pass_cycles(data.entries),
               [&] { tensor::shrink(data.observed(), loss, positive, out); });
  return means;
}

py::tuple judge(py::handle given, py::handle probes, py::handle factors, double loss,
                py::handle shrunken, double suspect) {
  const Observations data(given);
  const tensor::Entries others = as_entries(probes, data.entries.size);
  const tensor::Minimum fit{data.by_coordinate(factors), loss};
  const double* modest = data.by_coordinate(shrunken);
  const double passes = 100 + pass_cycles(others) / pass_cycles(data.entries);
  const auto [is_swamped, ratio] = data.run(passes, [&](const tensor::Observed& observed) {
    if (tensor::is_swamped(observed, others, fit, modest))
      return std::pair(true, std::optional<double>());
    return std::pair(false, tensor::loose_ratio(observed, others, fit, suspect));
  });
  return py::make_tuple(is_swamped, ratio);
}

py::tuple match_sums(py::handle coordinates, py::handle sums, double tolerance, size_t limit,
                     const std::optional<py::function>& ask, double vanishing, size_t patience) {
  const auto targets = items_of(borrowed<double>(sums));
  const tensor::Entries entries = as_entries(coordinates, targets.size());
  Reals logs = fresh<double>(entries.size);
  Reals means = fresh<double>(entries.rows);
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

Plain<bool> vote_on_signs(py::handle coordinates, size_t size, const Plain<double>& evidence,
                          const Plain<int64_t>& seeds) {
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
  module.def("tensor_slice_sums", slice_sums);
  module.def("tensor_hashes", hashes_of);
  module.def("tensor_squared_error", squared_error);
  module.def("tensor_descend", descend);
  module.def("tensor_shrink", shrink);
  module.def("tensor_judge", judge);
  module.def("tensor_match_sums", match_sums);
  module.def("fill_by_chain_ladder", fill_by_chain_ladder, exact("totals"));
  module.def("vote_on_signs", vote_on_signs, exact("coordinates"), py::arg("size"),
             exact("evidence"), exact("seeds"));
  module.def("sample_hitting_time", sample_hitting_time, py::arg("shape"), py::arg("core_limit"),
             py::arg("batch"), py::arg("null_mask") = UINT64_MAX);
}

}  // namespace fewbits::bindings
