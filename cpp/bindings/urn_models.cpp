// The constructors of the urn models, for clean parameters, and what a Polya urn needs at once.
#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/borrowed.hpp"
#include "bindings/urns.hpp"
#include "urns/kinds.hpp"
#include "urns/survey.hpp"

namespace fewbits::bindings {
namespace {

// Sorting more weights would slow down a model that is never sampled.
constexpr int64_t most_prepared_types = 128;

std::optional<int64_t> count_of(py::handle object, int64_t least, int64_t most = INT64_MAX) {
  const auto count = short_integer(object);
  return count && least <= *count && *count <= most ? std::optional<int64_t>(count) : std::nullopt;
}

// It passes by the model's __setattr__, which refuses.
template <Text name>
void set(py::handle model, py::handle value) {
  if (PyObject_GenericSetAttr(model.ptr(), interned<name>().ptr(), value.ptr()) != 0) {
    throw py::error_already_set();
  }
}

py::handle frozen(py::handle array) {
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

py::object new_occupancy(py::handle model, py::handle types, py::handle draws) {
  const auto type_count = count_of(types, 1);
  const auto draw_count = count_of(draws, 0);
  if (!type_count || !draw_count) return {};
  set<"types">(model, types);
  set<"draws">(model, draws);
  set<"_law">(model, occupancy_law(*type_count, *draw_count));
  return py::none();
}

py::object new_birthday(py::handle model, py::handle types) {
  const auto count = count_of(types, 1);
  if (!count) return {};
  set<"types">(model, types);
  set<"_law">(model, birthday_law(*count));
  return py::none();
}

// The weights, if they are finite, positive and not all equal.
std::optional<Reals> unequal_weights(py::handle types) {
  auto weights = few_numbers<double>(types);
  if (!weights || weights->ndim() != 1) return {};
  const auto items = items_of(*weights);
  const auto is_sound = [](double weight) { return weight > 0 && std::isfinite(weight); };
  const bool differ = std::ranges::adjacent_find(items, std::not_equal_to{}) != items.end();
  return differ && std::ranges::all_of(items, is_sound) ? weights : std::nullopt;
}

py::object new_collector(py::handle model, py::handle types, py::handle copies, py::handle distinct,
                         py::handle group, py::handle urns) {
  const auto weights = unequal_weights(types);
  const auto count = weights ? std::optional<int64_t>(weights->size()) : count_of(types, 1);
  const auto need = count_of(copies, 0);
  if (!count || !need || !(distinct.is_none() || count_of(distinct, 0, *count)) ||
      !count_of(group, 1, weights ? 1 : *count) || !count_of(urns, 1)) {
    return {};
  }
  set<"types">(model, weights ? frozen(*weights) : types);
  set<"copies">(model, copies);
  set<"distinct">(model, distinct);
  set<"group">(model, group);
  set<"urns">(model, urns);
  set<"_weights">(model, weights ? py::handle(*weights) : py::handle(Py_None));
  if (!weights || *count > most_prepared_types) return py::none();
  const auto size = static_cast<size_t>(*count);
  std::vector<double> sorted(weights->data(), weights->data() + size);
  std::ranges::sort(sorted);
  auto chances = fresh<double>(size);
  urns::find_chances(sorted, chances.mutable_data());
  auto needs = fresh<int64_t>(size);
  std::fill_n(needs.mutable_data(), size, *need);
  const int64_t goal = count_of(distinct, 0).value_or(*count);
  set<"_sampler">(model, collector_sampler(py::make_tuple(chances, needs, goal, urns)));
  return py::none();
}

bool is_urn(const Plain<int64_t>& start, const Plain<int64_t>& replacement) {
  return start.ndim() == 1 && start.size() > 0 &&
         std::ranges::equal(shape_of(replacement), std::array{start.size(), start.size()}) &&
         std::ranges::min(items_of(start)) >= 0 &&
         std::ranges::min(items_of(replacement)) > INT64_MIN;
}

py::object new_polya(py::handle model, py::handle given_start, py::handle given_replacement,
                     py::handle steps) {
  const auto count = count_of(steps, 1);
  const auto start = few_numbers<int64_t>(given_start);
  if (!count || !start) return {};
  const auto replacement = few_numbers<int64_t>(given_replacement);
  if (!replacement || !is_urn(*start, *replacement)) return {};
  const urns::Survey survey(items_of(*start), items_of(*replacement), *count);
  const int128_t growth = std::clamp<int128_t>(survey.most_growth, 0, INT64_MAX);
  if (!survey.is_plainly_tenable || survey.total + *count * growth > INT64_MAX) return {};
  set<"start">(model, frozen(*start));
  set<"replacement">(model, frozen(*replacement));
  set<"steps">(model, steps);
  set<"colours">(model, Py_None);
  set<"_reinforcement">(model, py::cast(survey.reinforcement));
  set<"_sampler">(model, polya_sampler(py::make_tuple(*start, *replacement, steps)));
  return py::none();
}

py::object as_int(int128_t value) {
  return (py::int_(static_cast<int64_t>(value >> 64)) << py::int_(64)) +
         py::int_(static_cast<uint64_t>(value));
}

py::tuple survey(const Plain<int64_t>& start, const Plain<int64_t>& replacement, int64_t steps) {
  require(is_urn(start, replacement) && steps >= 0, "expected counts and a square matrix");
  const auto counts = items_of(start);
  const auto matrix = items_of(replacement);
  const auto found =
      run_released(10 * real(matrix.size()), [&] { return urns::Survey(counts, matrix, steps); });
  return py::make_tuple(array_of<bool>(found.is_live), as_int(found.total),
                        as_int(found.least_growth), as_int(found.most_growth),
                        found.is_plainly_tenable, found.reinforcement);
}

template <auto moment, size_t axes>
Reals reinforced_moment(py::handle start, int64_t added, int64_t steps) {
  const auto array = realigned<int64_t>(start);
  const auto counts = items_of(array);
  const double size = real(counts.size()) * (axes == 2 ? real(counts.size()) : 1);
  check_size(size * sizeof(double), "the result");
  const std::array shape{std::ssize(counts), std::ssize(counts)};
  Reals result = fresh<double>(std::span(shape).first(axes));
  run_released(5 * size, [&, out = result.mutable_data()] { moment(counts, added, steps, out); });
  return result;
}

}  // namespace

void bind_urn_models(py::module_& module) {
  def_shortcut<new_occupancy>(module, "occupancy_shortcut");
  def_shortcut<new_birthday>(module, "birthday_shortcut");
  def_shortcut<new_collector>(module, "collector_shortcut");
  def_shortcut<new_polya>(module, "polya_shortcut");
  module.def("survey", survey);
  module.def("reinforced_mean", reinforced_moment<urns::reinforced_mean, 1>);
  module.def("reinforced_covariance", reinforced_moment<urns::reinforced_covariance, 2>);
}

}  // namespace fewbits::bindings
