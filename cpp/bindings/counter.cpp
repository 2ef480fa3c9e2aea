#include "bindings/arrays.hpp"
#include "bindings/secure.hpp"
#include "counter/feedback.hpp"
#include "counter/measured.hpp"
#include "privacy/gaussian.hpp"

namespace fewbits::bindings {
namespace {

size_t extent(const py::array& array, py::ssize_t axis) {
  return static_cast<size_t>(array.shape(axis));
}

counter::Feedback feedback_of(const Plain<uint64_t>& decay, const Plain<uint64_t>& readout,
                              const Plain<double>& scales, int fraction_bits) {
  require(decay.ndim() == 2 && readout.size() == decay.size() && scales.size() == decay.shape(0),
          "the coefficients must have one shape");
  require(extent(decay, 1) <= counter::most_buffers, "there are too many buffers");
  return {extent(decay, 0), extent(decay, 1), decay.data(),
          readout.data(),   scales.data(),    fraction_bits};
}

// The first word of a state counts the steps taken; `words` more follow for each coordinate.
template <class Strategy>
Plain<double> advance(const Strategy& strategy, size_t horizon, size_t words,
                      Plain<uint64_t>& state, const Plain<double>& values,
                      const py::function& source) {
  require(values.ndim() == 2 && values.size() > 0, "the values must be a table");
  const size_t count = extent(values, 0);
  const size_t size = extent(values, 1);
  require(static_cast<size_t>(state.size()) == 1 + words * size, "the state has the wrong size");
  uint64_t* const taken = state.mutable_data();
  require(*taken <= horizon && count <= horizon - *taken, "the steps pass the horizon");

  Plain<double> totals({count, size});
  const counter::Steps steps{*taken, count, size, values.data(), totals.mutable_data()};
  random::SecureBits bits = secure_bits(source, privacy::words_for(count * size));
  run_released(4 * static_cast<double>(count * size) * static_cast<double>(words),
               [&] { counter::advance(strategy, steps, bits, taken + 1); });
  *taken += count;
  return totals;
}

Plain<double> advance_feedback(const Plain<uint64_t>& decay, const Plain<uint64_t>& readout,
                               const Plain<double>& scales, int fraction_bits,
                               Plain<uint64_t> state, const Plain<double>& values,
                               const py::function& source) {
  const counter::Feedback strategy = feedback_of(decay, readout, scales, fraction_bits);
  return advance(strategy, strategy.rows == 1 ? SIZE_MAX : strategy.rows,
                 strategy.buffers + counter::total_rows, state, values, source);
}

counter::Lagged lagged_of(const Plain<double>& table, const Plain<uint32_t>& rows,
                          const Plain<double>& scales) {
  require(table.ndim() == 2 && rows.size() > 0 && scales.size() == rows.size(),
          "each step must have a row of the table and a scale");
  const size_t buffers = (extent(table, 1) - counter::lag) / 2;
  require(buffers > 0 && buffers <= counter::most_buffers && buffers % counter::group_lanes == 0,
          "the buffers must be whole groups");
  return {static_cast<size_t>(rows.size()), buffers, table.data(), rows.data(), scales.data()};
}

Plain<double> advance_lagged(const Plain<double>& table, const Plain<uint32_t>& rows,
                             const Plain<double>& scales, Plain<uint64_t> state,
                             const Plain<double>& values, const py::function& source) {
  const counter::Lagged strategy = lagged_of(table, rows, scales);
  require(values.ndim() == 2 && values.shape(1) == 1, "each step must be one number");
  return advance(strategy, strategy.length == 1 ? SIZE_MAX : strategy.length,
                 strategy.buffers + counter::carried_words, state, values, source);
}

template <class Strategy>
py::tuple bounds_of(const Strategy& strategy, const Plain<double>& gains) {
  const double* const by_step = gains.data();
  const counter::Bounds bounds = run_released(
      cubic_cycles(static_cast<size_t>(gains.size()), strategy.buffers, strategy.buffers),
      [&] { return counter::bounds_of(strategy, by_step); });
  return py::make_tuple(bounds.squared_norm, bounds.reach, bounds.drift);
}

py::tuple feedback_bounds(const Plain<uint64_t>& decay, const Plain<uint64_t>& readout,
                          const Plain<double>& gains) {
  return bounds_of(feedback_of(decay, readout, gains, 0), gains);
}

py::tuple lagged_bounds(const Plain<double>& table, const Plain<uint32_t>& rows,
                        const Plain<double>& gains) {
  return bounds_of(lagged_of(table, rows, gains), gains);
}

Plain<double> advance_measured(const Plain<int64_t>& starts, const Plain<int64_t>& columns,
                               const Plain<int64_t>& entries, const Plain<int64_t>& decoder_starts,
                               const Plain<int64_t>& decoder_columns,
                               const Plain<double>& decoder_entries, const Plain<int64_t>& ready,
                               double scale, Plain<uint64_t> state, const Plain<double>& values,
                               const py::function& source) {
  const size_t horizon = extent(ready, 0);
  const counter::Measured strategy{
      horizon,
      {starts.data(), columns.data(), entries.data()},
      {decoder_starts.data(), decoder_columns.data(), decoder_entries.data()},
      ready.data(),
      scale};
  return advance(strategy, horizon, 2 * horizon + extent(starts, 0) - 1, state, values, source);
}

}  // namespace

void bind_counter(py::module_& module) {
  module.attr("COEFFICIENT_BITS") = counter::coefficient_bits;
  module.attr("PRODUCT_ERROR") = counter::product_error;
  module.attr("MOST_BUFFERS") = counter::most_buffers;
  module.attr("TOTAL_ROWS") = counter::total_rows;
  module.attr("LAG") = counter::lag;
  module.attr("GROUP_LANES") = counter::group_lanes;
  module.attr("CARRIED_WORDS") = counter::carried_words;
  module.attr("ENTRY_BITS") = counter::entry_bits;
  module.attr("MOST_MEASURED_STEPS") = counter::most_measured_steps;
  module.def("feedback_bounds", &feedback_bounds, exact("decay"), exact("readout"), exact("gains"));
  module.def("advance_feedback", &advance_feedback, exact("decay"), exact("readout"),
             exact("scales"), exact("fraction_bits"), exact("state"), exact("values"),
             exact("source"));
  module.def("lagged_bounds", &lagged_bounds, exact("table"), exact("rows"), exact("gains"));
  module.def("advance_lagged", &advance_lagged, exact("table"), exact("rows"), exact("scales"),
             exact("state"), exact("values"), exact("source"));
  module.def("advance_measured", &advance_measured, exact("starts"), exact("columns"),
             exact("entries"), exact("decoder_starts"), exact("decoder_columns"),
             exact("decoder_entries"), exact("ready"), exact("scale"), exact("state"),
             exact("values"), exact("source"));
}

}  // namespace fewbits::bindings
