#include "bindings/urns.hpp"

#include <algorithm>
#include <numeric>

#include "bindings/arrays.hpp"
#include "urns/kinds.hpp"
#include "urns/reinforced_law.hpp"
#include "urns/replacement_law.hpp"

namespace fewbits::bindings {
namespace {

using urns::Kinds;
using urns::Law;
using urns::LawPointer;

constexpr double cycles_per_value = 1000;

// A law serves one thread at a time. A call borrows it while it holds the GIL, and one that finds
// it gone makes another, so there is no lock to wait for or to inherit in a fork.
struct SharedLaw {
  std::function<LawPointer()> make;
  LawPointer spare = nullptr;

  template <class Work>
  void use(size_t values, const Work& work) {
    LawPointer law = spare ? std::move(spare) : make();
    run_released(law->is_slow() ? long_call : cycles_per_value * real(values), [&] { work(*law); });
    spare = std::move(law);
  }
};

template <auto function>
py::tuple pair_of(SharedLaw& shared) {
  std::invoke_result_t<decltype(function), Law&> result{};
  shared.use(1, [&](Law& law) { result = std::invoke(function, law); });
  const auto [first, second] = result;
  return py::make_tuple(first, second);
}

template <auto function, class T>
py::array evaluate_array(SharedLaw& shared, const py::handle& x) {
  const auto array = py::reinterpret_borrow<Plain<T>>(x);
  const auto points = items_of(array);
  check_size(real(points.size_bytes()), "the result");
  Reals results(Shape(array.shape(), array.shape() + array.ndim()));
  double* first = results.mutable_data();
  shared.use(points.size(), [&](Law& law) { function(law, points, first); });
  return results;
}

// A float for a number or an array with no axes, and otherwise an array.
template <auto function>
py::object evaluate(SharedLaw& shared, const py::handle& x) {
  if (py::isinstance<py::array>(x) && py::reinterpret_borrow<py::array>(x).ndim() > 0) {
    if constexpr (std::is_invocable_v<decltype(function), Law&, urns::Points, double*>) {
      if (py::isinstance<Plain<int64_t>>(x)) return evaluate_array<function, int64_t>(shared, x);
    }
    require(py::isinstance<Reals>(x), "expected a contiguous array of floats");
    return evaluate_array<function, double>(shared, x);
  }
  const auto point = x.cast<double>();
  double result = 0;
  shared.use(1, [&](Law& law) { function(law, std::span(&point, 1), &result); });
  return py::float_(result);
}

urns::Precise as_types(const py::int_& types) {
  const auto high = types.cast<double>();
  require(high >= 2, "types must be at least 2");
  return {high, high < 0x1p53 ? 0 : (types - py::int_(py::float_(high))).cast<double>()};
}

SharedLaw table(const Reals& values, const Reals& masses) {
  const auto points = items_of(values);
  const auto chances = as_span(masses, points.size());
  require(!points.empty(), "expected at least one value");
  std::vector<urns::Atom> atoms(points.size());
  for (size_t i = 0; i < atoms.size(); ++i) atoms[i] = {points[i], chances[i]};
  return {[atoms = std::move(atoms)] { return urns::table_law(atoms); }};
}

SharedLaw collector(int64_t types, int64_t distinct) {
  require(2 <= distinct && distinct <= types, "distinct must be from 2 to types");
  return {[=] { return urns::collector_law(types, distinct); }};
}

SharedLaw groups(int64_t types, int64_t distinct, int64_t group, const py::function& series) {
  require(1 < group && group < distinct && distinct <= types,
          "expected 1 < group < distinct <= types");
  // Moving the closures copies this, which must not throw.
  const auto shared = std::make_shared<py::function>(series);
  const auto chances = [=](double rounds) {
    const py::gil_scoped_acquire acquire;
    const py::tuple row = (*shared)(types, distinct, group, py::int_(py::float_(rounds)));
    return urns::Chances{row[0].cast<double>(), {row[1].cast<double>(), row[2].cast<double>()}};
  };
  return {[=] { return urns::group_law(types, distinct, group, chances); }};
}

SharedLaw weighted(const std::shared_ptr<Kinds>& wanted) {
  require(wanted && wanted->distinct >= 2 && wanted->distinct <= wanted->types,
          "distinct must be from 2 to types");
  return {[=] { return urns::weighted_law(wanted->kinds, real(wanted->distinct), wanted->wait); }};
}

void require_reinforced(int128_t total, int64_t added, int64_t steps) {
  const int128_t final_total = total + int128_t{added} * steps;
  require(added != 0 && steps > 0 && total > 0 && final_total >= 0 &&
              std::max(total, final_total) <= INT64_MAX,
          "expected an urn that changes, and whose total stays from 0 to 2**63 - 1");
}

SharedLaw reinforced(int64_t own, int64_t others, int64_t added, int64_t steps) {
  require(own > 0 && others > 0, "expected two colours");
  require_reinforced(int128_t{own} + others, added, steps);
  return {[=] { return urns::reinforced_law({own, others, added, steps}); }};
}

Reals reinforced_masses(const Plain<int64_t>& start, int64_t added, int64_t steps,
                        const Plain<int64_t>& counts) {
  const auto first = items_of(start);
  const auto rows = items_of(counts);
  require(counts.ndim() == 2 && counts.shape(1) == start.size(),
          "expected a column for each colour");
  require_reinforced(std::accumulate(first.begin(), first.end(), int128_t{0}), added, steps);
  Reals masses(counts.shape(0));
  double* results = masses.mutable_data();
  run_released(300 * real(rows.size()),
               [&] { urns::reinforced_masses(first, added, steps, rows, results); });
  return masses;
}

py::tuple final_counts(const Plain<int64_t>& start, const Plain<int64_t>& replacement,
                       int64_t steps) {
  const auto first = items_of(start);
  const auto rows = items_of(replacement);
  require(!first.empty() && rows.size() == first.size() * first.size(), "expected a square matrix");
  const auto law = run_released(std::pow(real(steps + 1), real(first.size())) * real(rows.size()),
                                [&] { return urns::final_counts(first, rows, steps); });
  const Plain<int64_t> counts(Shape{std::ssize(law.masses), start.size()}, law.counts.data());
  return py::make_tuple(law.steps, counts, to_array(law.masses));
}

py::tuple balanced_pair_moments(const Plain<int64_t>& start, const Plain<int64_t>& replacement,
                                int64_t steps) {
  require(replacement.size() == 4, "expected two rows of two");
  const auto first = as_span(start, 2).first<2>();
  const auto rows = items_of(replacement).first<4>();
  const auto found = run_released(30 * real(steps),
                                  [&] { return urns::balanced_pair_moments(first, rows, steps); });
  return py::make_tuple(found[0], found[1], found[2]);
}

Reals chances(const Reals& weights) {
  const auto given = items_of(weights);
  Reals shares(weights.size());
  double* results = shares.mutable_data();
  run_released(12 * real(given.size()), [&] { urns::find_chances(given, results); });
  return shares;
}

Reals count_events(const Reals& chances) {
  require(chances.ndim() == 2, "expected a matrix");
  const auto given = items_of(chances);
  const auto rows = static_cast<size_t>(chances.shape(0));
  const auto events = static_cast<size_t>(chances.shape(1));
  Reals laws(Shape{chances.shape(0), chances.shape(1) + 1});
  double* first = laws.mutable_data();
  run_released(real(given.size()) * real(events), [&] {
    for (size_t row = 0; row < rows; ++row) {
      urns::count_events(given.subspan(row * events, events), first + row * (events + 1));
    }
  });
  return laws;
}

std::shared_ptr<Kinds> kinds(const Reals& chances, const Plain<int64_t>& needs, int64_t each,
                             int64_t goal) {
  const auto rates = items_of(chances);
  const auto copies = as_span(needs, rates.size());
  return run_released(20 * real(rates.size()),
                      [&] { return std::make_shared<Kinds>(rates, copies, each, goal); });
}

Reals kind_columns(const Kinds& wanted) {
  const size_t count = wanted.kinds.size();
  Reals columns(Shape{3, std::ssize(wanted.kinds)});
  double* cells = columns.mutable_data();
  for (size_t i = 0; i < count; ++i) {
    cells[i] = wanted.kinds[i].rate;
    cells[count + i] = wanted.copies[i];
    cells[2 * count + i] = wanted.kinds[i].count;
  }
  return columns;
}

}  // namespace

void bind_urns(py::module_ module) {
  py::register_local_exception<urns::NoExactMethod>(module, "NoExactMethodError", PyExc_ValueError)
      .doc() = "The quantity has no exact method for these parameters, and must be simulated.";
  module.def("refuse", [](const std::string& what, const std::string& reason) {
    throw urns::NoExactMethod(what, reason);
  });
  module.def("require_at_most", urns::require_at_most);

  py::class_<SharedLaw>(module, "Law")
      .def("moments", pair_of<&Law::moments>)
      .def("support", pair_of<urns::support>)
      .def("pmf", evaluate<urns::pmf>)
      .def("cdf", evaluate<urns::cdf>)
      .def("sf", evaluate<urns::sf>)
      .def("ppf", evaluate<urns::ppf>)
      .def("isf", evaluate<urns::isf>);
  py::class_<Kinds, std::shared_ptr<Kinds>>(module, "Kinds")
      .def(py::init(&kinds))
      .def("__len__", [](const Kinds& wanted) { return wanted.kinds.size(); })
      .def("columns", kind_columns)
      .def_readonly("types", &Kinds::types)
      .def_readonly("distinct", &Kinds::distinct)
      .def_readonly("most_copies", &Kinds::most_copies)
      .def_readonly("useful", &Kinds::useful)
      .def_readonly("wasted", &Kinds::wasted)
      .def_readonly("wait", &Kinds::wait);

  module.def("constant",
             [](double value) { return SharedLaw{[=] { return urns::table_law({{value, 1}}); }}; });
  module.def("geometric", [](double success, double failure) {
    return SharedLaw{[=] { return urns::geometric_law(success, failure); }};
  });
  module.def("slowest", [](const SharedLaw& each, double count) {
    return SharedLaw{[make = each.make, count] { return urns::slowest_law(make(), count); }};
  });
  module.def("occupancy", [](const py::int_& types, double draws) {
    require(draws >= 2, "draws must be at least 2");
    return SharedLaw{[d = as_types(types), draws] { return urns::occupancy_law(d, draws); }};
  });
  module.def("birthday", [](const py::int_& types) {
    return SharedLaw{[d = as_types(types)] { return urns::birthday_law(d); }};
  });
  module.def("table", table);
  module.def("collector", collector);
  module.def("groups", groups);
  module.def("weighted", weighted);
  module.def("reinforced", reinforced);
  module.def("reinforced_masses", reinforced_masses);
  module.def("final_counts", final_counts);
  module.def("balanced_pair_moments", balanced_pair_moments);
  module.def("chances", chances);
  module.def("count_events", count_events);
}

}  // namespace fewbits::bindings
