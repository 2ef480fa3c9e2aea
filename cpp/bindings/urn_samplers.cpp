// The urns' samplers, for a batch of the Python runner or, if the job is short, straight from rvs.
#include <algorithm>
#include <array>

#include "bindings/batch.hpp"
#include "bindings/borrowed.hpp"
#include "bindings/key.hpp"
#include "bindings/urns.hpp"
#include "urns/collector.hpp"
#include "urns/equal_types.hpp"
#include "urns/replacement.hpp"

namespace fewbits::bindings {
namespace {

using random::Replicates;
using random::Stream;

constexpr double cycles_per_variate = 100;
// Such a job ends long before a progress bar is due.
constexpr double most_short_cycles = 1e8;
constexpr size_t most_short_axes = 8;

// The draws that are wanted: those of `batch`, or else an array of `shape` from `rng`.
struct Order {
  py::handle batch;
  py::handle rng;
  std::span<const py::ssize_t> shape;

  // `cycles` is a generous cost of one replicate, whose row has `colours` counts or is one number.
  // A long job is declined unless it is a batch.
  template <class Work>
  [[nodiscard]] py::object fill(double cycles, const Work& work, py::ssize_t colours = 0) const {
    if (batch)
      return sample<int64_t>(py::cast<py::tuple>(batch), Shape(colours > 0, colours), work);
    double count = 1;
    for (const py::ssize_t length : shape) count *= real(length);
    const auto key = count * cycles <= most_short_cycles ? key_of(rng) : std::nullopt;
    if (!key) return {};
    Replicates replicates(*key, 0, static_cast<size_t>(count));
    const auto run = [&](int64_t* rows) {
      run_released(count * cycles, [&] { work(replicates, rows); });
    };
    if (shape.empty() && colours == 0) {
      int64_t draw = 0;
      run(&draw);
      return py::int_(draw);
    }
    std::array<py::ssize_t, most_short_axes + 1> whole{};
    *std::ranges::copy(shape, whole.begin()).out = colours;
    auto draws = fresh<int64_t>(std::span(whole).first(shape.size() + (colours > 0 ? 1 : 0)));
    run(draws.mutable_data());
    return draws;
  }

  template <class Draw>
  [[nodiscard]] py::object fill_each(double cycles, const Draw& draw) const {
    return fill(cycles, [&](Replicates& replicates, int64_t* rows) {
      // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a lone number has one replicate.
      replicates.for_each(cycles, [&](Stream& stream, size_t row) { rows[row] = draw(stream); });
    });
  }
};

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

py::object equal_collector(const Order& order, int64_t types, int64_t distinct, int64_t urns) {
  const urns::Goal goal = goal_of(types, distinct, urns);
  return order.fill(15 * cycles_per_variate * real(urns), [&](Replicates& part, int64_t* rows) {
    urns::sample_equal_collector(part, rows, types, goal);
  });
}

py::object collector(const Order& order, const Reals& probabilities, const Plain<int64_t>& copies,
                     int64_t distinct, int64_t urns) {
  const auto chances = items_of(probabilities);
  const auto needs = counts_of(copies);
  const urns::Goal goal = goal_of(copies.size(), distinct, urns);
  require(chances.size() == needs.size() && std::ranges::is_sorted(chances) &&
              std::ranges::all_of(chances, [](double p) { return 0 < p && p <= 1; }),
          "expected a positive probability for each type, in ascending order");
  const double cycles = cycles_per_variate * real(needs.size()) * real(urns);
  return order.fill(cycles, [&](Replicates& replicates, int64_t* rows) {
    urns::sample_collector(replicates, rows, chances, needs, goal);
  });
}

py::object group_collector(const Order& order, const Plain<int64_t>& needs,
                           const Plain<int64_t>& counts, int64_t distinct, int64_t group,
                           int64_t urns) {
  require(counts_of(needs).size() == counts_of(counts).size(), "expected a count for each need");
  std::vector<urns::Level> levels;
  int64_t types = 0;
  for (py::ssize_t i = 0; i < needs.size(); ++i) {
    levels.push_back({needs.data()[i], counts.data()[i]});
    types = random::checked_sum(types, levels.back().types);
  }
  require(0 < group && group <= types, "group must be between 1 and the number of types");
  const urns::Goal goal = goal_of(types, distinct, urns);
  // A round that is simulated gains a copy, and visits each level of need.
  const double most = real(levels.back().need) + 1;
  const double cycles = cycles_per_variate * real(types) * most * most * real(urns);
  return order.fill(cycles, [&](Replicates& replicates, int64_t* rows) {
    urns::sample_group_collector(replicates, rows, levels, group, goal);
  });
}

py::object occupancy(const Order& order, int64_t types, int64_t draws) {
  require(types > 0 && draws >= 0, "types must be positive, and draws not negative");
  return order.fill_each(1000, [&](Stream& s) { return urns::occupancy(s, types, draws); });
}

py::object birthday(const Order& order, int64_t types) {
  require(types > 0, "types must be positive");
  return order.fill_each(200, [&](Stream& s) { return urns::birthday(s, types); });
}

py::object polya(const Order& order, const Plain<int64_t>& start, const Plain<int64_t>& replacement,
                 int64_t steps) {
  const auto counts = counts_of(start);
  const auto matrix = items_of(replacement);
  require(matrix.size() == counts.size() * counts.size() && steps >= 0,
          "replacement must have a row and a column for each colour, and steps not be negative");
  const auto work = [&](Replicates& replicates, int64_t* rows) {
    urns::sample_replacement(replicates, rows, counts, matrix, steps);
  };
  return order.fill(urns::replacement_cycles(counts, matrix, steps), work, start.size());
}

template <class T>
T read(py::handle parameter) {
  if constexpr (std::is_integral_v<T>) {
    return parameter.cast<T>();
  } else {
    return T(py::reinterpret_borrow<py::object>(parameter));
  }
}

template <class... Parameters>
py::object apply_to(py::object (*function)(const Order&, Parameters...), const Order& order,
                    Arguments given) {
  require(given.size() == sizeof...(Parameters), "the sampler takes other parameters");
  return [&]<size_t... index>(std::index_sequence<index...>) {
    return function(order, read<std::remove_cvref_t<Parameters>>(given[index])...);
  }(std::index_sequence_for<Parameters...>{});
}

template <auto function>
py::object run_sampler(const Order& order, Arguments parameters) {
  return apply_to(function, order, parameters);
}

struct Sampler {
  const char* name;
  py::object (*run)(const Order&, Arguments);
  py::handle function{};  // It is never freed.
};

std::array<Sampler, 6> samplers{{{"sample_equal_collector", run_sampler<equal_collector>},
                                 {"sample_collector", run_sampler<collector>},
                                 {"sample_group_collector", run_sampler<group_collector>},
                                 {"sample_occupancy", run_sampler<occupancy>},
                                 {"sample_birthday", run_sampler<birthday>},
                                 {"sample_polya", run_sampler<polya>}}};

template <auto function>
py::object prepared(const py::tuple& parameters) {
  const auto sampler = std::ranges::find(samplers, &run_sampler<function>, &Sampler::run);
  return py::make_tuple(sampler->function, parameters);
}

py::object rvs(py::handle model, py::handle size, py::handle rng, py::handle executor,
               py::handle progress) {
  if (!executor.is_none() || !(progress.is_none() || progress.ptr() == Py_False)) return {};
  const Arguments lengths =
      is_list_or_tuple(size) ? listed(size) : Arguments(&size.ptr(), size.is_none() ? 0 : 1);
  std::array<py::ssize_t, most_short_axes> shape{};
  if (lengths.size() > shape.size()) return {};
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    int64_t length = 0;
    if (!read_number(lengths[axis], length) || length <= 0) return {};
    shape[axis] = length;
  }
  const py::tuple chosen = model.attr(interned<"_sampler">());
  const py::object function = chosen[0];
  const py::tuple parameters = chosen[1];
  for (const Sampler& sampler : samplers) {
    if (!sampler.function.is(function)) continue;
    return sampler.run({{}, rng, std::span(shape).first(lengths.size())}, listed(parameters));
  }
  return {};
}

}  // namespace

py::object collector_sampler(const py::tuple& parameters) {
  return prepared<collector>(parameters);
}

py::object polya_sampler(const py::tuple& parameters) { return prepared<polya>(parameters); }

void bind_urn_samplers(py::module_& core, py::module_& module) {
  for (Sampler& sampler : samplers) {
    core.def(sampler.name, [run = sampler.run](const py::args& arguments) {
      const Arguments given = listed(arguments);
      require(!given.empty(), "expected a batch");
      return run({given.back(), {}, {}}, given.first(given.size() - 1));
    });
    sampler.function = py::object(core.attr(sampler.name)).release();
  }
  def_shortcut<rvs>(module, "rvs_shortcut");
}

}  // namespace fewbits::bindings
