#include "bindings/onebit.hpp"

#include "onebit/side.hpp"

namespace fewbits::bindings {
namespace {

using onebit::Format;
using onebit::Records;
using onebit::Side;

py::tuple narrow(const Plain<int64_t>& array) {
  const auto indices = as_span(array, static_cast<size_t>(array.size()));
  Plain<uint32_t> results(array.size());
  uint32_t* out = results.mutable_data();
  const uint64_t greatest = run_released(2.0 * static_cast<double>(indices.size()),
                                         [&] { return onebit::narrow(indices, out); });
  return py::make_tuple(results, greatest);
}

py::tuple make_sides(const Plain<uint32_t>& rows, const Plain<uint32_t>& columns,
                     const Plain<bool>& positive, size_t row_count, size_t column_count) {
  const auto count = static_cast<size_t>(rows.size());
  require(count > 0 && count <= onebit::max_observations &&
              std::max(row_count, column_count) <= onebit::max_length,
          "the table is empty, or past the size limits");
  const onebit::Indices row_indices{as_span(rows, count), row_count};
  const onebit::Indices column_indices{as_span(columns, count), column_count};
  const auto* labels = reinterpret_cast<const uint8_t*>(as_span(positive, count).data());
  auto sides = run_released(10.0 * static_cast<double>(count + row_count + column_count),
                            [&] { return Side::make_both(row_indices, column_indices, labels); });
  return py::make_tuple(std::move(sides.first), std::move(sides.second));
}

// `model` is (rank, is_probit, intercept).
onebit::Pass as_pass(const Side& side, const Plain<float>& own, const Plain<float>& others,
                     const py::tuple& model) {
  const auto rank = model[0].cast<size_t>();
  const Records own_records = as_records(own, rank);
  const Records other_records = as_records(others, rank);
  require_alike(own_records, other_records);
  require(own_records.count == side.seen() && other_records.count == side.others_seen(),
          "expected a record for each item that was seen");
  onebit::Pass pass{};
  pass.format = own_records.format;
  pass.link = as_link(model[1].cast<bool>());
  pass.intercept = model[2].cast<float>();
  pass.others = other_records.data;
  return pass;
}

py::tuple update(const Side& side, Plain<float> own, const Plain<float>& others,
                 const py::tuple& model, const Plain<float>& precisions, const Plain<float>& metric,
                 float relaxation, float trusted_length, float variance_rate) {
  const onebit::Pass pass = as_pass(side, own, others, model);
  const auto unknowns = static_cast<size_t>(precisions.size());
  require(unknowns <= pass.format.rank + 1 && trusted_length > 0, "the rule does not fit");
  const onebit::StepRule rule{unknowns,
                              as_span(precisions, unknowns).data(),
                              as_span(metric, unknowns).data(),
                              relaxation,
                              trusted_length,
                              variance_rate};
  float* records = own.mutable_data();
  const onebit::Progress progress =
      run_released(side.cycles(pass.format), [&] { return side.update(pass, rule, records); });
  return py::make_tuple(progress.objective, progress.decrease);
}

double loss(const Side& side, const Plain<float>& own, const Plain<float>& others,
            const py::tuple& model) {
  const onebit::Pass pass = as_pass(side, own, others, model);
  const float* records = own.data();
  return run_released(side.cycles(pass.format), [&] { return side.loss(pass, records); });
}

void multiply(const Side& side, Plain<float> own, const Plain<float>& others,
              const py::tuple& model, float positive, float negative, float extra_count) {
  const onebit::Pass pass = as_pass(side, own, others, model);
  require(pass.format.stride() % onebit::product_width == 0, "the records must be whole octets");
  float* records = own.mutable_data();
  run_released(side.cycles(pass.format),
               [&] { side.multiply(pass, {positive, negative, extra_count}, records); });
}

double pass_cycles(const Records& records) {
  return records.cycles_each() * static_cast<double>(records.count);
}

py::tuple moments(const Plain<float>& array, size_t rank) {
  const Records records = as_records(array, rank);
  Plain<double> gram({rank + 2, rank + 2});
  Plain<double> variances(static_cast<py::ssize_t>(rank + 1));
  double* products = gram.mutable_data();
  double* sums = variances.mutable_data();
  const float longest =
      run_released(pass_cycles(records), [&] { return onebit::moments(records, products, sums); });
  return py::make_tuple(gram, variances, longest);
}

void transform(const Plain<float>& array, size_t rank, const Plain<float>& map,
               Plain<float> results, size_t new_rank) {
  const Records from = as_records(array, rank);
  const Records to = as_records(results, new_rank);
  require(to.count == from.count, "expected a result for each record");
  const float* weights = as_span(map, (rank + 2) * to.format.padded()).data();
  float* out = results.mutable_data();
  run_released(pass_cycles(from), [&] { onebit::transform(from, weights, to.format, out); });
}

// The core calls that `work` makes share their helper threads, which end before this returns.
py::object with_shared_threads(const py::function& work) {
  const Call call([] {});
  return work();
}

}  // namespace

Records as_records(const Plain<float>& array, size_t rank) {
  require(rank <= onebit::max_rank && array.ndim() == 3 && has_flags(array, aligned),
          "expected an aligned array of records");
  const Format format{rank, array.shape(1) == 2};
  const auto count = static_cast<size_t>(array.shape(0));
  require(count > 0 && static_cast<size_t>(array.size()) == count * format.stride(),
          "the records do not match the rank");
  return {format, array.data(), count};
}

void require_alike(const Records& a, const Records& b) {
  require(a.format.has_variances == b.format.has_variances, "the records differ in format");
}

void bind_onebit(py::module_& module) {
  py::class_<Side>(module, "Side", py::is_final())
      .def_property_readonly("seen", &Side::seen)
      .def("slots", [](const Side& side) { return to_array(side.slots()); })
      .def("update", update, exact("own"), exact("others"), py::arg("model"), exact("precisions"),
           exact("metric"), py::arg("relaxation"), py::arg("trusted_length"),
           py::arg("variance_rate"))
      .def("multiply", multiply, exact("own"), exact("others"), py::arg("model"),
           py::arg("positive"), py::arg("negative"), py::arg("extra_count"))
      .def("loss", loss, exact("own"), exact("others"), py::arg("model"));
  module.def("with_shared_threads", with_shared_threads, py::arg("work"));
  module.def("narrow", narrow, exact("indices"));
  module.def("make_sides", make_sides, exact("rows"), exact("columns"), exact("positive"),
             py::arg("row_count"), py::arg("column_count"));
  module.def("moments", moments, exact("records"), py::arg("rank"));
  module.def("transform", transform, exact("records"), py::arg("rank"), exact("map"),
             exact("results"), py::arg("new_rank"));
  bind_onebit_queries(module);
}

}  // namespace fewbits::bindings
