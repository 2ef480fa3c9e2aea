#include <pybind11/stl.h>

#include <algorithm>
#include <string>

#include "bindings/batch.hpp"
#include "bindings/key.hpp"
#include "bindings/urns.hpp"
#include "random/samplers.hpp"
#include "urns/kernels.hpp"

namespace fewbits::bindings {
namespace {

using random::Replicates;
using random::Stream;
using Draws = py::array_t<int64_t>;

py::object key_as_tuple(py::handle rng) {
  const auto key = key_of(rng);
  if (!key) return py::none();
  return std::apply([](auto... words) { return py::object(py::make_tuple(words...)); }, *key);
}

// One number, `draw(stream)`, for each replicate.
template <class Draw>
auto sample_each(const py::tuple& batch, double cycles, const Draw& draw) {
  using T = std::invoke_result_t<Draw, Stream&>;
  return sample<T>(batch, {}, [&](Replicates& replicates, T* rows) {
    replicates.for_each(cycles, [&](Stream& stream, size_t row) { rows[row] = draw(stream); });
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
  def_direct<key_as_tuple>(module, "key_of");
  module.def("sample_integers", sample_integers, "law"_a, "counts"_a, "real"_a, "batch"_a);
  module.def("sample_reals", sample_reals, "law"_a, "shape"_a, "batch"_a);
  py::module_ urns = module.def_submodule("urns");
  bind_urn_laws(urns);
  bind_urn_models(urns);
  bind_urn_samplers(module, urns);
}

}  // namespace fewbits::bindings
