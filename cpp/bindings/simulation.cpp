#include <pybind11/stl.h>

#include <algorithm>
#include <string>

#include "bindings/arrays.hpp"
#include "bindings/batch.hpp"
#include "bindings/urns.hpp"
#include "urns/collector.hpp"
#include "urns/equal_types.hpp"
#include "urns/kernels.hpp"
#include "urns/replacement.hpp"

namespace fewbits::bindings {
namespace {

using random::Replicates;
using random::Stream;
using Draws = py::array_t<int64_t>;

std::span<const int64_t> counts_of(const Plain<int64_t>& array) {
  const auto counts = items_of(array);
  require(!counts.empty() && std::ranges::min(counts) >= 0, "expected counts, none negative");
  return counts;
}

urns::Goal goal_of(int64_t types, int64_t distinct, int64_t urns) {
  require(types > 0 && urns > 0, "types and urns must be positive");
  require(0 <= distinct && distinct <= types,
          "distinct must be at most the number of types that can be drawn");
  return {distinct, urns};
}

// One number, `draw(stream)`, for each replicate.
template <class Draw>
auto sample_each(const py::tuple& batch, double cycles, const Draw& draw) {
  using T = std::invoke_result_t<Draw, Stream&>;
  return sample<T>(batch, {}, [&](Replicates& replicates, T* rows) {
    replicates.for_each(cycles, [&](Stream& stream, size_t row) { rows[row] = draw(stream); });
  });
}

Draws sample_equal_collector(int64_t types, int64_t distinct, int64_t urns,
                             const py::tuple& batch) {
  const urns::Goal goal = goal_of(types, distinct, urns);
  return sample<int64_t>(batch, {}, [&](Replicates& replicates, int64_t* rows) {
    urns::sample_equal_collector(replicates, rows, types, goal);
  });
}

Draws sample_collector(const Plain<double>& probabilities, const Plain<int64_t>& copies,
                       int64_t distinct, int64_t urns, const py::tuple& batch) {
  const auto chances = items_of(probabilities);
  const auto needs = counts_of(copies);
  const urns::Goal goal = goal_of(copies.size(), distinct, urns);
  require(chances.size() == needs.size() && std::ranges::is_sorted(chances) &&
              std::ranges::all_of(chances, [](double p) { return 0 < p && p <= 1; }),
          "expected a positive probability for each type, in ascending order");
  return sample<int64_t>(batch, {}, [&](Replicates& replicates, int64_t* rows) {
    urns::sample_collector(replicates, rows, chances, needs, goal);
  });
}

Draws sample_group_collector(const Plain<int64_t>& needs, const Plain<int64_t>& counts,
                             int64_t distinct, int64_t group, int64_t urns,
                             const py::tuple& batch) {
  require(counts_of(needs).size() == counts_of(counts).size(), "expected a count for each need");
  std::vector<urns::Level> levels;
  int64_t types = 0;
  for (py::ssize_t i = 0; i < needs.size(); ++i) {
    levels.push_back({needs.data()[i], counts.data()[i]});
    types = random::checked_sum(types, levels.back().types);
  }
  require(0 < group && group <= types, "group must be between 1 and the number of types");
  const urns::Goal goal = goal_of(types, distinct, urns);
  return sample<int64_t>(batch, {}, [&](Replicates& replicates, int64_t* rows) {
    urns::sample_group_collector(replicates, rows, levels, group, goal);
  });
}

Draws sample_occupancy(int64_t types, int64_t draws, const py::tuple& batch) {
  require(types > 0 && draws >= 0, "types must be positive, and draws not negative");
  return sample_each(batch, 1000,
                     [&](Stream& stream) { return urns::occupancy(stream, types, draws); });
}

Draws sample_birthday(int64_t types, const py::tuple& batch) {
  require(types > 0, "types must be positive");
  return sample_each(batch, 200, [&](Stream& stream) { return urns::birthday(stream, types); });
}

Draws sample_polya(const Plain<int64_t>& start, const Plain<int64_t>& replacement, int64_t steps,
                   const py::tuple& batch) {
  const auto counts = counts_of(start);
  const auto matrix = items_of(replacement);
  require(matrix.size() == counts.size() * counts.size() && steps >= 0,
          "replacement must have a row and a column for each colour, and steps not be negative");
  return sample<int64_t>(batch, {start.size()}, [&](Replicates& replicates, int64_t* rows) {
    urns::sample_replacement(replicates, rows, counts, matrix, steps);
  });
}

Draws sample_integers(const std::string& law, const std::vector<int64_t>& counts, double real,
                      const py::tuple& batch) {
  require(real >= 0 && std::ranges::all_of(counts, [](int64_t n) { return n >= 0; }),
          "parameters must not be negative");
  const auto is = [&](const char* name, size_t size) {
    return law == name && counts.size() == size;
  };
  const auto each = [&](const auto& draw) { return sample_each(batch, 100, draw); };
  if (is("below", 1) && counts[0] > 0) {
    const auto bound = static_cast<uint64_t>(counts[0]);
    return each([&](Stream& s) { return static_cast<int64_t>(s.below(bound)); });
  }
  if (is("poisson", 0)) return each([&](Stream& s) { return random::poisson(s, real); });
  if (is("geometric", 0)) return each([&](Stream& s) { return random::geometric(s, real); });
  if (is("binomial", 1))
    return each([&](Stream& s) { return random::binomial(s, counts[0], real); });
  require(is("hypergeometric", 3) && counts[2] <= random::checked_sum(counts[0], counts[1]),
          "no such law");
  return each(
      [&](Stream& s) { return random::hypergeometric(s, counts[0], counts[1], counts[2]); });
}

py::array_t<double> sample_reals(const std::string& law, double shape, const py::tuple& batch) {
  require(shape > 0 && std::isfinite(shape), "shape must be positive");
  const auto each = [&](const auto& draw) { return sample_each(batch, 100, draw); };
  if (law == "uniform") return each([](Stream& s) { return s.uniform(); });
  if (law == "exponential") return each([](Stream& s) { return s.exponential(); });
  if (law == "normal") return each([](Stream& s) { return random::normal(s); });
  if (law == "gamma") return each([&](Stream& s) { return random::gamma(s, shape); });
  if (law == "log gamma") return each([&](Stream& s) { return random::log_of_gamma(s, shape); });
  require(law == "vector exponential", "no such law");
  return sample<double>(batch, {}, [](Replicates& replicates, double* rows) {
    replicates.for_each_block(30, [&](random::StreamBlock& streams, size_t first, size_t count) {
      double draws[random::block_lanes];
      urn_kernels().exponentials(streams, draws, random::block_lanes);
      std::copy_n(draws, count, rows + first);
    });
  });
}

}  // namespace

void bind_simulation(py::module_& module) {
  using namespace py::literals;
  module.def("sample_equal_collector", sample_equal_collector, "types"_a, "distinct"_a, "urns"_a,
             "batch"_a);
  module.def("sample_collector", sample_collector, "probabilities"_a, "copies"_a, "distinct"_a,
             "urns"_a, "batch"_a);
  module.def("sample_group_collector", sample_group_collector, "needs"_a, "counts"_a, "distinct"_a,
             "group"_a, "urns"_a, "batch"_a);
  module.def("sample_occupancy", sample_occupancy, "types"_a, "draws"_a, "batch"_a);
  module.def("sample_birthday", sample_birthday, "types"_a, "batch"_a);
  module.def("sample_polya", sample_polya, "start"_a, "replacement"_a, "steps"_a, "batch"_a);
  module.def("sample_integers", sample_integers, "law"_a, "counts"_a, "real"_a, "batch"_a);
  module.def("sample_reals", sample_reals, "law"_a, "shape"_a, "batch"_a);
  bind_urns(module.def_submodule("urns"));
}

}  // namespace fewbits::bindings
