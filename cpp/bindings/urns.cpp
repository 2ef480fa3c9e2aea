#include "bindings/urns.hpp"

#include <algorithm>

#include "bindings/borrowed.hpp"
#include "urns/counts.hpp"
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

// A Python Law. An instance of one of pybind11's classes takes longer to make than a mean does.
struct LawObject {
  PyObject head;
  SharedLaw shared;
};

PyTypeObject* law_type = nullptr;

void destroy_law(PyObject* object) {
  std::destroy_at(&reinterpret_cast<LawObject*>(object)->shared);
  law_type->tp_free(object);
  Py_DECREF(law_type);
}

PyTypeObject* new_law_type() {
  std::array<PyType_Slot, 2> slots{type_slot(Py_tp_dealloc, destroy_law)};
  return new_type({"fewbits._core.urns.Law", sizeof(LawObject), 0,
                   Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()});
}

py::object new_law(std::function<LawPointer()> make) {
  py::object law = owned(PyType_GenericAlloc(law_type, 0));
  new (&reinterpret_cast<LawObject*>(law.ptr())->shared) SharedLaw{std::move(make)};
  return law;
}

SharedLaw& shared_of(py::handle law) {
  require(Py_TYPE(law.ptr()) == law_type, "expected a Law");
  return reinterpret_cast<LawObject*>(law.ptr())->shared;
}

py::object law_of(py::handle model) { return model.attr(interned<"_law">()); }

template <auto function>
auto ask(py::handle law) {
  std::invoke_result_t<decltype(function), Law&> result{};
  shared_of(law).use(1, [&](Law& own) { result = std::invoke(function, own); });
  return result;
}

template <auto function>
py::object pair_of(py::handle law) {
  const auto [first, second] = ask<function>(law);
  return py::make_tuple(first, second);
}

py::object mean_of(py::handle model) { return py::float_(ask<&Law::mean>(law_of(model))); }

py::object variance_of(py::handle model) {
  return py::float_(ask<&Law::moments>(law_of(model)).variance);
}

template <auto function>
py::object evaluate_at(SharedLaw& shared, double point) {
  double result = 0;
  shared.use(1, [&](Law& law) { function(law, std::span(&point, 1), &result); });
  return py::float_(result);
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
py::object evaluate(py::handle law, py::handle x) {
  SharedLaw& shared = shared_of(law);
  if (py::isinstance<py::array>(x) && py::reinterpret_borrow<py::array>(x).ndim() > 0) {
    if constexpr (std::is_invocable_v<decltype(function), Law&, urns::Points, double*>) {
      if (py::isinstance<Plain<int64_t>>(x)) return evaluate_array<function, int64_t>(shared, x);
    }
    require(py::isinstance<Reals>(x), "expected a contiguous array of floats");
    return evaluate_array<function, double>(shared, x);
  }
  return evaluate_at<function>(shared, x.cast<double>());
}

template <auto function, bool takes_probability>
py::object evaluate_number(py::handle model, py::handle x) {
  double point = 0;
  if (!read_number(x.ptr(), point) || (takes_probability && (point < 0 || point > 1))) return {};
  try {
    return evaluate_at<function>(shared_of(law_of(model)), point);
  } catch (const urns::NoExactMethod&) {
    return {};  // Like every other refusal, it comes from the general path.
  }
}

template <auto function, bool takes_probability = false>
void def_function(py::module_& module, const std::string& name) {
  def_direct<evaluate<function>>(module.attr("Law"), name.c_str());
  def_shortcut<evaluate_number<function, takes_probability>>(module, (name + "_shortcut").c_str());
}

py::object constant(double value) {
  return new_law([=] { return urns::table_law({{value, 1}}); });
}

py::object occupancy(urns::Precise types, double draws) {
  if (const double most = std::min(types.high, draws); most <= 1) return constant(most);
  return new_law([=] { return urns::occupancy_law(types, draws); });
}

py::object birthday(urns::Precise types) {
  return types.high == 1 ? constant(2) : new_law([=] { return urns::birthday_law(types); });
}

urns::Precise as_types(int64_t types) {
  return {real(types), types >> 53 == 0 ? 0 : real(types - static_cast<int128_t>(real(types)))};
}

urns::Precise as_types(const py::int_& types) {
  const auto high = types.cast<double>();
  require(high >= 1, "types must be positive");
  return {high, high < 0x1p53 ? 0 : (types - py::int_(py::float_(high))).cast<double>()};
}

py::object table(const Reals& values, const Reals& masses) {
  const auto points = items_of(values);
  const auto chances = as_span(masses, points.size());
  require(!points.empty(), "expected at least one value");
  std::vector<urns::Atom> atoms(points.size());
  for (size_t i = 0; i < atoms.size(); ++i) atoms[i] = {points[i], chances[i]};
  return new_law([atoms = std::move(atoms)] { return urns::table_law(atoms); });
}

py::object collector(int64_t types, int64_t distinct) {
  require(2 <= distinct && distinct <= types, "distinct must be from 2 to types");
  return new_law([=] { return urns::collector_law(types, distinct); });
}

py::object groups(int64_t types, int64_t distinct, int64_t group, const py::function& series) {
  require(1 < group && group < distinct && distinct <= types,
          "expected 1 < group < distinct <= types");
  // Moving the closures copies this, which must not throw.
  const auto shared = std::make_shared<py::function>(series);
  const auto chances = [=](double rounds) {
    const py::gil_scoped_acquire acquire;
    const py::tuple row = (*shared)(types, distinct, group, py::int_(py::float_(rounds)));
    return urns::Chances{row[0].cast<double>(), {row[1].cast<double>(), row[2].cast<double>()}};
  };
  return new_law([=] { return urns::group_law(types, distinct, group, chances); });
}

py::object weighted(const std::shared_ptr<Kinds>& wanted) {
  require(wanted && wanted->distinct >= 2 && wanted->distinct <= wanted->types,
          "distinct must be from 2 to types");
  return new_law(
      [=] { return urns::weighted_law(wanted->kinds, real(wanted->distinct), wanted->wait); });
}

void require_reinforced(int128_t total, int64_t added, int64_t steps) {
  const int128_t final_total = total + int128_t{added} * steps;
  require(added != 0 && steps > 0 && total > 0 && final_total >= 0 &&
              std::max(total, final_total) <= INT64_MAX,
          "expected an urn that changes, and whose total stays from 0 to 2**63 - 1");
}

py::object reinforced(int64_t own, int64_t others, int64_t added, int64_t steps) {
  require(own > 0 && others > 0, "expected two colours");
  require_reinforced(int128_t{own} + others, added, steps);
  return new_law([=] { return urns::reinforced_law({own, others, added, steps}); });
}

Reals reinforced_masses(const Plain<int64_t>& start, int64_t added, int64_t steps,
                        const Plain<int64_t>& counts) {
  const auto first = items_of(start);
  const auto rows = items_of(counts);
  require(counts.ndim() == 2 && counts.shape(1) == start.size(),
          "expected a column for each colour");
  require_reinforced(urns::sum_of(first), added, steps);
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

py::object occupancy_law(int64_t types, int64_t draws) {
  return occupancy(as_types(types), real(draws));
}

py::object birthday_law(int64_t types) { return birthday(as_types(types)); }

void bind_urn_laws(py::module_& module) {
  py::register_local_exception<urns::NoExactMethod>(module, "NoExactMethodError", PyExc_ValueError)
      .doc() = "The quantity has no exact method for these parameters, and must be simulated.";
  module.def("refuse", [](const std::string& what, const std::string& reason) {
    throw urns::NoExactMethod(what, reason);
  });
  module.def("require_at_most", urns::require_at_most);

  law_type = new_law_type();
  const py::handle type = reinterpret_cast<PyObject*>(law_type);
  module.attr("Law") = type;
  def_direct<pair_of<&Law::moments>>(type, "moments");
  def_direct<pair_of<urns::support>>(type, "support");
  def_shortcut<mean_of>(module, "mean_shortcut");
  def_shortcut<variance_of>(module, "var_shortcut");
  def_function<urns::pmf>(module, "pmf");
  def_function<urns::cdf>(module, "cdf");
  def_function<urns::sf>(module, "sf");
  def_function<urns::ppf, true>(module, "ppf");
  def_function<urns::isf, true>(module, "isf");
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

  module.def("constant", constant);
  module.def("geometric", [](double success, double failure) {
    return new_law([=] { return urns::geometric_law(success, failure); });
  });
  module.def("slowest", [](py::handle each, double count) {
    return new_law(
        [make = shared_of(each).make, count] { return urns::slowest_law(make(), count); });
  });
  module.def("occupancy",
             [](const py::int_& types, double draws) { return occupancy(as_types(types), draws); });
  module.def("birthday", [](const py::int_& types) { return birthday(as_types(types)); });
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
