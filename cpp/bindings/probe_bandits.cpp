#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>

#include "bindings/arrays.hpp"
#include "bindings/batch.hpp"
#include "bindings/input.hpp"
#include "bindings/key.hpp"
#include "bindings/raw_arrays.hpp"
#include "probe_bandits/findings.hpp"
#include "probe_bandits/lower_bound.hpp"
#include "probe_bandits/simulator.hpp"
#include "random/samplers.hpp"

namespace fewbits::bindings {
namespace {

using namespace probe_bandits;
using Positions = Plain<uint32_t>;
using CellRow = std::tuple<size_t, size_t, double, double, double, double>;

// A log that takes longer than this is told to a copy, so that Ctrl-C leaves no part of it behind.
constexpr double cycles_in_place = 1e6;
// A job with at most this many pairs times rounds ends before any progress bar is due.
constexpr double short_job = 1e5;

std::vector<double> copy_of(const Reals& array) {
  return {array.data(), array.data() + array.size()};
}

Settings settings_of(int rule, double exploration) {
  require(0 <= rule && rule <= static_cast<int>(Rule::flat_thompson), "no such policy");
  return {static_cast<Rule>(rule), exploration};
}

void require_shape(size_t actions, size_t probes) {
  require(actions > 0 && probes > 0 && actions <= most_pairs / probes,
          "expected at least one pair, and at most MAX_PAIRS");
}

bool is_count(double value) {
  return 0 <= value && value <= most_rounds && value == std::floor(value);
}

Pair pair_of(const Record& record, size_t action, size_t probe) {
  require(action < record.actions() && probe < record.probes(), "no such action or probe");
  return {action, probe};
}

random::Key key_of_first_run(const random::Key& key) {
  random::Stream run(key, 0);
  return policy_key(run);
}

// Calls visit(name, field) for each part of the state that is a number or a list of them.
template <class AnyState, class Visit>
void visit_numbers(AnyState& state, const Visit& visit) {
  visit("squares", state.record.squares);
  visit("least_variance", state.estimates.least_variance);
  visit("unit_variance", state.estimates.unit_variance);
  visit("weights", state.estimates.weights);
  visit("totals", state.estimates.totals);
  visit("centres", state.estimates.centres);
  visit("excesses", state.estimates.excesses);
  visit("action_levels", state.action_levels);
  visit("probe_levels", state.probe_levels);
  visit("freedom_due", state.freedom_due);
  visit("round_due", state.round_due);
  visit("batch_action", state.batch_pair.action);
  visit("batch_probe", state.batch_pair.probe);
  visit("batch_left", state.batch_left);
}

py::dict save(const Policy& policy) {
  // Making Python objects can run a collection, and so let another thread tell the policy.
  const State state = policy.state();  // NOLINT(performance-unnecessary-copy-initialization)
  std::vector<CellRow> cells;
  cells.reserve(state.record.cells.size());
  for (const auto& [pair, count, origin, offset, squares] : state.record.cells) {
    cells.emplace_back(pair.action, pair.probe, count, origin, offset, squares);
  }
  py::dict saved;
  saved["cells"] = cells;
  visit_numbers(state, [&](const char* name, const auto& field) { saved[name] = field; });
  return saved;
}

bool is_finite(double value) { return std::isfinite(value); }

void restore(State& state, const py::dict& saved) {
  Record& record = state.record;
  for (const auto& [action, probe, count, origin, offset, squares] :
       saved["cells"].cast<std::vector<CellRow>>()) {
    const Pair pair = pair_of(record, action, probe);
    require(record.find(pair) == nullptr && is_count(count) && count > 0 && squares >= 0 &&
                is_finite(origin + offset + squares),
            "a cell is repeated or impossible");
    record.open({pair, count, origin, offset, squares});
  }
  visit_numbers(state, [&]<class Field>(const char* name, Field& field) {
    const auto value = saved[name].cast<Field>();
    if constexpr (std::ranges::range<Field>) {
      require(value.size() == field.size(), "a list has the wrong length");
      require(std::ranges::all_of(value, is_finite), "a number is not finite");
    } else {
      require(is_finite(static_cast<double>(value)), "a number is not finite");
    }
    field = value;
  });
  pair_of(record, state.batch_pair.action, state.batch_pair.probe);
  require(is_count(record.rounds) && is_count(state.batch_left) &&
              std::ranges::min(record.squares) >= 0,
          "a total is impossible");
}

Policy make_policy(size_t actions, size_t probes, int rule, double exploration,
                   const random::Key& key, const std::optional<py::dict>& saved) {
  require_shape(actions, probes);
  State state(actions, probes);
  const Settings settings = settings_of(rule, exploration);
  if (saved) restore(state, *saved);
  require(state.batch_left == 0 || settings.rule == Rule::batched, "this policy has no batches");
  return {std::move(state), settings, key_of_first_run(key)};
}

void tell(Policy& policy, size_t action, size_t probe, double reward) {
  policy.tell(pair_of(policy.state().record, action, probe), {1, reward, 0});
}

// Ids are recorded in the same call as their rewards, since Python handles signals between calls.
void add_ids(const py::dict& seen, const py::dict& fresh) {
  if (PyDict_Update(seen.ptr(), fresh.ptr()) != 0) throw py::error_already_set();
}

void tell_log(Policy& policy, const Positions& actions, const Positions& probes,
              const Reals& rewards, const py::dict& seen, const py::dict& fresh) {
  const py::ssize_t count = rewards.size();
  require(actions.size() == count && probes.size() == count, "expected columns of one length");
  const auto tell_each = [count, action = actions.data(), probe = probes.data(),
                          reward = rewards.data()](Policy& told, bool polls) {
    for (py::ssize_t i = 0; i < count; ++i) {
      const Pair pair = pair_of(told.state().record, action[i], probe[i]);
      told.tell(pair, {1, reward[i], 0}, static_cast<double>(count - 1 - i));
      if (polls) poll(told.cycles());
    }
  };
  if (static_cast<double>(count) * policy.cycles() < cycles_in_place) {
    tell_each(policy, false);
  } else {
    const double rounds = policy.state().record.rounds;
    Policy copy = policy;
    run_released(long_call, [&] { tell_each(copy, true); });
    require(policy.state().record.rounds == rounds,
            "a signal handler told the bandit in mid-call, so this call recorded nothing");
    policy = std::move(copy);
  }
  add_ids(seen, fresh);
}

auto statistics(const Policy& policy) {
  const Record& record = policy.state().record;
  const auto counts = [](const std::vector<double>& values) {
    return std::vector<int64_t>(values.begin(), values.end());
  };
  Findings found(record, policy.fresh_estimates());
  return std::tuple(counts(record.action_pulls), std::move(found.means), std::move(found.errors),
                    counts(record.probe_pulls), std::move(found.variances), counts(record.freedom));
}

auto recommend(const Policy& policy) {
  const Record& record = policy.state().record;
  const auto pair = Findings(record, policy.fresh_estimates()).recommendation(record);
  if (!pair)
    throw py::value_error("nothing can be recommended until some pair has been told twice");
  return std::pair(pair->action, pair->probe);
}

bool is_variance(double value) {
  return value == 0 || (min_variance <= value && value <= max_variance);
}

std::optional<double> first_bad_variance(const Reals& values) {
  for (const double value : items_of(values)) {
    if (!is_variance(value)) return value;
  }
  return {};
}

auto bound_parts(const Reals& means, const Reals& variances) {
  const Instance instance{items_of(means), items_of(variances)};
  require(means.size() > 0 && variances.size() > 0, "expected at least one pair");
  return run_released(20 * real(means.size() + variances.size()),
                      [&] { return lower_bound_parts(instance); });
}

// No policy depends on a shift, and a large one would round the noise away.
std::vector<double> centred(std::vector<double> centres) {
  const double best = centres.empty() ? 0 : std::ranges::max(centres);
  for (double& centre : centres) centre -= best;
  return centres;
}

py::array_t<int64_t> sample_runs(const Reals& means, const Reals& variances, int rule,
                                 double exploration, const Plain<int64_t>& times,
                                 const py::tuple& batch) {
  const auto centres = centred(copy_of(means));
  const auto spreads = copy_of(variances);
  const std::vector<double> grid(times.data(), times.data() + times.size());
  require_shape(centres.size(), spreads.size());
  require(!grid.empty() && std::ranges::all_of(grid, is_count) && std::ranges::is_sorted(grid) &&
              grid.front() > 0,
          "expected rising counts of rounds");
  const Settings settings = settings_of(rule, exploration);
  const Shape row{times.size() + means.size() * variances.size()};
  return sample<int64_t>(batch, row, [&](random::Replicates& replicates, int64_t* rows) {
    simulate(replicates, rows, {centres, spreads}, settings, grid);
  });
}

// A copy of a clean vector of at most `limit` numbers. Of anything else, an empty one.
template <class T>
std::vector<double> short_vector(py::handle values, double limit) {
  if (is_list_or_tuple(values) && real(listed(values).size()) > limit) return {};
  const auto array = clean_array<T>(values);
  if (!array || array->ndim() != 1 || real(array->size()) > limit) return {};
  const auto* items = static_cast<const T*>(array->data());
  return {items, items + array->size()};
}

std::vector<double> short_reals(py::handle values, double limit) {
  const auto copy = short_vector<double>(values, limit);
  return copy.empty() ? short_vector<int64_t>(values, limit) : copy;
}

// A read-only array. The source's items along the first axis lie `stride` words apart.
template <class T>
py::object frozen_copy(const void* source, std::initializer_list<py::ssize_t> shape,
                       size_t stride = 1) {
  py::object array = new_array(numpy().PyArray_Type_, dtype_of<T>(), shape);
  const py::ssize_t bytes = raw(array).strides[0];
  for (py::ssize_t i = 0; i < *shape.begin(); ++i) {
    std::memcpy(data_of(array) + i * bytes, static_cast<const T*>(source) + i * stride, bytes);
  }
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

// An instance of a frozen dataclass, whose own initialiser takes longer than a few rounds do.
py::object with_fields(py::handle type, std::initializer_list<py::object> values) {
  py::object result =
      owned(PyObject_CallOneArg(py::getattr(type, interned<"__new__">()).ptr(), type.ptr()));
  const py::tuple names = py::getattr(type, interned<"__match_args__">());
  require(names.size() == values.size(), "expected a value for each field");
  for (size_t i = 0; const py::object& value : values) {
    if (PyObject_GenericSetAttr(result.ptr(), names[i++].ptr(), value.ptr()) != 0) {
      throw py::error_already_set();
    }
  }
  return result;
}

py::object labels_or_range(py::handle labels, py::ssize_t count) {
  if (!labels.is_none()) return py::reinterpret_borrow<py::object>(labels);
  return py::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(count);
}

// A whole Simulation, if the job is short and its input clean; otherwise None.
py::object short_simulation(py::handle type, py::handle policy, py::handle rule,
                            py::handle exploration, py::handle given_horizon, py::handle given_runs,
                            py::handle rng, py::handle given_means, py::handle given_variances,
                            py::handle action_labels, py::handle probe_labels) {
  const py::ssize_t horizon = short_integer(given_horizon).value_or(0);
  const py::ssize_t runs = short_integer(given_runs).value_or(0);
  if (horizon < 1 || runs < 1) return py::none();
  const double rounds = real(runs) * real(horizon);
  const auto means = short_reals(given_means, short_job / rounds);
  if (means.empty() || !all_at_most(means, max_reward)) return py::none();
  const auto variances = short_reals(given_variances, short_job / (rounds * real(means.size())));
  if (variances.empty() || !std::ranges::all_of(variances, is_variance)) return py::none();

  const Settings settings = settings_of(rule.cast<int>(), exploration.cast<double>());
  const auto key = key_of(rng);
  if (!key) return py::none();
  const auto times = spaced_times(horizon);
  const std::vector<double> grid(times.begin(), times.end());
  const size_t width = times.size() + means.size() * variances.size();
  std::vector<int64_t> rows(runs * width);
  random::Replicates replicates(*key, 0, runs);
  run_released(long_call, [&] {
    simulate(replicates, rows.data(), {centred(means), variances}, settings, grid);
  });

  const py::ssize_t actions = std::ssize(means), probes = std::ssize(variances);
  const py::ssize_t points = std::ssize(times);
  return with_fields(
      type, {py::reinterpret_borrow<py::object>(policy), labels_or_range(action_labels, actions),
             labels_or_range(probe_labels, probes), frozen_copy<double>(means.data(), {actions}),
             frozen_copy<double>(variances.data(), {probes}),
             frozen_copy<int64_t>(times.data(), {points}),
             frozen_copy<double>(rows.data(), {runs, points}, width),
             frozen_copy<int64_t>(rows.data() + points, {runs, actions, probes}, width)});
}

py::array_t<double> sample_trace(const Reals& means, const Reals& variances, int rule,
                                 double exploration, uint32_t horizon, const py::tuple& batch) {
  const auto centres = centred(copy_of(means));
  const auto spreads = copy_of(variances);
  require_shape(centres.size(), spreads.size());
  const Settings settings = settings_of(rule, exploration);
  return sample<double>(batch, {horizon, 3}, [&](random::Replicates& replicates, double* rows) {
    replicates.for_each(100.0 * horizon, [&](random::Stream& stream, size_t row) {
      trace(stream, rows + row * horizon * 3, {centres, spreads}, settings, horizon);
    });
  });
}

}  // namespace

void bind_probe_bandits(py::module_& module) {
  using namespace py::literals;
  module.attr("MAX_PAIRS") = most_pairs;
  module.attr("MAX_ROUNDS") = static_cast<int64_t>(most_rounds);
  module.attr("MAX_REWARD") = max_reward;
  module.attr("VARIANCES") = py::make_tuple(min_variance, max_variance);
  py::class_<Policy>(module, "Policy")
      .def(py::init(&make_policy), "actions"_a, "probes"_a, "rule"_a, "exploration"_a, "key"_a,
           "saved"_a)
      .def("ask",
           [](Policy& policy) {
             const Pair pair = policy.ask();
             return std::pair(pair.action, pair.probe);
           })
      .def("ask_batch",
           [](Policy& policy) {
             const Pair pair = policy.ask();
             return std::tuple(pair.action, pair.probe,
                               static_cast<int64_t>(policy.batch_size(pair)));
           })
      .def("tell", tell)
      .def("tell_with_ids",
           [](Policy& policy, size_t action, size_t probe, double reward, const py::dict& seen,
              const py::dict& fresh) {
             tell(policy, action, probe, reward);
             add_ids(seen, fresh);
           })
      .def("tell_log", tell_log)
      .def("rounds",
           [](const Policy& policy) { return static_cast<int64_t>(policy.state().record.rounds); })
      .def("statistics", statistics)
      .def("recommend", recommend)
      .def("save", save);
  py::class_<random::Stream>(module, "RoundDraws")
      .def(py::init([](const random::Key& key, uint64_t round) {
             return random::Stream(key_of_first_run(key), round);
           }),
           "key"_a, "round"_a)
      .def("normal", random::normal)
      .def("gamma", [](random::Stream& stream, double shape) {
        require(shape > 0 && shape < infinity, "shape must be positive");
        return random::gamma(stream, shape);
      });
  module.def("first_bad_variance", first_bad_variance);
  module.def("bound_parts", bound_parts);
  module.def("spaced_times", [](int64_t horizon) {
    require(is_count(real(horizon)), "expected a count of rounds");
    return to_array(spaced_times(horizon));
  });
  module.def("sample_runs", sample_runs, "means"_a, "variances"_a, "rule"_a, "exploration"_a,
             "times"_a, "batch"_a);
  def_direct<short_simulation>(module, "short_simulation");
  module.def("sample_trace", sample_trace, "means"_a, "variances"_a, "rule"_a, "exploration"_a,
             "horizon"_a, "batch"_a);
}

}  // namespace fewbits::bindings
