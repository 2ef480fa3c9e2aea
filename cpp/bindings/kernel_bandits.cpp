// Kernels, settings and states cross as the tuples that _core/kernel_bandits.pyi describes.
#include <algorithm>
#include <array>
#include <limits>

#include "bindings/arrays.hpp"
#include "bindings/batch.hpp"
#include "bindings/input.hpp"
#include "kernel_bandits/inner_products.hpp"
#include "kernel_bandits/quantiles.hpp"
#include "kernel_bandits/simulation.hpp"

namespace fewbits::bindings {
namespace {

namespace kb = kernel_bandits;

// Products of a few such numbers do not overflow.
constexpr double huge = 1e30;
// Our loop beats a matrix product if one side has few points, or there are few terms and results.
constexpr size_t most_looped_points = 4;
constexpr double most_looped_terms = 32768;
constexpr size_t most_looped_results = 2048;
// Larger calls have their size checked.
constexpr double most_shortcut_terms = 1e8;

// Borrows from `object`, which must be a plain array already.
template <class T>
std::span<const T> borrow(py::handle object) {
  require(py::isinstance<Plain<T>>(object), "expected a contiguous array of the native type");
  return items_of(py::reinterpret_borrow<Plain<T>>(object));
}

template <class T>
std::vector<T> copy_of(py::handle object) {
  const std::span<const T> values = borrow<T>(object);
  return {values.begin(), values.end()};
}

std::vector<int64_t> as_actions(py::handle object, const kb::Kernel& kernel) {
  std::vector<int64_t> actions = copy_of<int64_t>(object);
  const auto is_known = [&](int64_t action) { return static_cast<size_t>(action) < kernel.size(); };
  require(!actions.empty() && std::ranges::all_of(actions, is_known), "an action is out of range");
  return actions;
}

kb::Profile as_profile(const py::tuple& fields) {
  const std::span<const double> terms = borrow<double>(fields[1]);
  require(terms.size() >= kb::Profile::terms, "a profile needs a piece");
  return {fields[0].cast<double>(), terms.data(), terms.size() / kb::Profile::terms};
}

// It borrows from `description`.
kb::Kernel as_kernel(const py::tuple& description) {
  const auto number = description[0].cast<uint8_t>();
  require(number <= static_cast<uint8_t>(kb::Family::call), "unknown family of kernels");
  const auto family = static_cast<kb::Family>(number);
  const std::span<const double> data = borrow<double>(description[1]);
  const py::array matrix = description[1];
  require(matrix.ndim() == 2 && !data.empty(), "a kernel needs a matrix");
  require(family != kb::Family::table || matrix.shape(0) == matrix.shape(1), "a table is square");
  const py::handle function = description[2];
  const auto call = [function](kb::Indices rows, kb::Indices columns, double* block) {
    const py::gil_scoped_acquire acquire;
    const py::object result = function(to_array(rows), to_array(columns));
    const std::span<const double> values = borrow<double>(result);
    require(values.size() == rows.size() * columns.size(), "a block has the wrong size");
    std::ranges::copy(values, block);
  };
  const auto profile = family == kb::Family::matern ? as_profile(description[3]) : kb::Profile{};
  return {family, data, static_cast<size_t>(matrix.shape(1)), call, profile};
}

kb::Noise as_noise(const py::tuple& deviations) {
  return {kb::square(deviations[0].cast<double>()), kb::square(deviations[1].cast<double>())};
}

kb::Settings as_settings(const py::tuple& fields) {
  const auto real = [&](size_t i) { return fields[i].cast<double>(); };
  kb::Settings settings{fields[0].cast<int64_t>(),
                        static_cast<kb::Rule>(fields[1].cast<uint8_t>()),
                        real(2),
                        real(3),
                        real(4),
                        real(5),
                        {},
                        {},
                        real(8)};
  if (!fields[6].is_none()) settings.noise = as_noise(fields[6]);
  if (!fields[7].is_none()) settings.bound = real(7);
  require(0 < settings.horizon && settings.horizon <= int64_t{1} << 50, "horizon is out of range");
  require(settings.noise || !settings.bound, "privacy needs the noise");
  return settings;
}

kb::State as_state(const py::tuple& fields, const kb::Kernel& kernel,
                   const kb::Settings& settings) {
  kb::State state{fields[0].cast<int64_t>(),     fields[1].cast<int64_t>(),
                  fields[2].cast<int64_t>(),     fields[3].cast<double>(),
                  as_actions(fields[4], kernel), copy_of<double>(fields[5]),
                  copy_of<double>(fields[6])};
  const size_t intervals = settings.bound ? kernel.size() : 0;
  require(state.lower.size() == intervals && state.upper.size() == intervals && 0 <= state.phases &&
              state.phases <= kb::most_phases(settings) && 0 <= state.rounds &&
              state.rounds < settings.horizon,
          "the state does not fit the settings");
  return state;
}

py::tuple to_tuple(const kb::State& state) {
  return py::make_tuple(state.phases, state.rounds, state.leader, state.variance,
                        to_array(state.active), to_array(state.lower), to_array(state.upper));
}

py::tuple start(const py::tuple& description, const py::tuple& fields) {
  const kb::Kernel kernel = as_kernel(description);
  return to_tuple(kb::Agent(kernel, as_settings(fields)).start());
}

py::list recruits(const py::tuple& fields) {
  const kb::Settings settings = as_settings(fields);
  py::list result;
  for (int64_t phase = 1; phase <= kb::most_phases(settings); ++phase) {
    const auto [users, min_users] = kb::recruits_for(settings, phase);
    result.append(py::make_tuple(users, min_users));
  }
  return result;
}

py::tuple plan(const py::tuple& description, const py::tuple& fields, const py::tuple& current) {
  const kb::Kernel kernel = as_kernel(description);
  const kb::Settings settings = as_settings(fields);
  const kb::State state = as_state(current, kernel, settings);
  const kb::Plan next =
      run_released(long_call, [&] { return kb::Agent(kernel, settings).plan(state); });
  return py::make_tuple(to_array(next.design.actions), to_array(next.design.counts),
                        next.recruits.users, next.recruits.min_users, to_array(next.centre),
                        next.radius);
}

py::tuple learn(const py::tuple& description, const py::tuple& fields, const py::tuple& current,
                const py::object& actions, const py::object& counts, const py::tuple& heard) {
  const kb::Kernel kernel = as_kernel(description);
  const kb::Settings settings = as_settings(fields);
  const kb::State state = as_state(current, kernel, settings);
  const kb::Design design{as_actions(actions, kernel), copy_of<int64_t>(counts)};
  const kb::Feedback feedback{heard[0].cast<int64_t>(), copy_of<double>(heard[1]),
                              copy_of<double>(heard[2]), heard[3].cast<double>()};
  const size_t size = design.actions.size();
  require(design.counts.size() == size && feedback.means.size() == size &&
              feedback.deviations.size() % size == 0 && feedback.users >= (settings.noise ? 1 : 2),
          "the feedback does not fit the phase");
  return to_tuple(run_released(
      long_call, [&] { return kb::Agent(kernel, settings).learn(state, design, feedback); }));
}

bool are_points(const py::array& left, const py::array& right) {
  return left.ndim() == 2 && right.ndim() == 2 && left.shape(1) == right.shape(1) &&
         left.size() > 0 && right.size() > 0;
}

std::span<const double> reals_of(const py::array& array) {
  return {static_cast<const double*>(array.data()), static_cast<size_t>(array.size())};
}

py::object cross_covariances(py::handle number, py::handle pieces, py::handle length,
                             py::handle left, py::handle right) {
  const auto family = static_cast<kb::Family>(number.cast<uint8_t>());
  require(family < kb::Family::linear, "expected a stationary kernel");
  const auto profile =
      family == kb::Family::matern ? as_profile(pieces.cast<py::tuple>()) : kb::Profile{};
  const auto first = clean_array<double>(left);
  const auto second = clean_array<double>(right);
  if (!first || !second || !are_points(*first, *second))
    throw py::value_error("expected two matrices of points");
  std::vector<double> scales(static_cast<size_t>(first->shape(1)));
  const bool is_shared = py::isinstance<py::float_>(length);
  for (size_t k = 0; k < scales.size(); ++k) {
    scales[k] = 1 / (is_shared ? length.cast<double>() : length[py::int_(k)].cast<double>());
  }
  py::array result = new_like(*first, std::array{first->shape(0), second->shape(0)});
  auto* out = static_cast<double*>(result.mutable_data());
  run_released(static_cast<double>(result.size()) * (8 + real(scales.size())), [&] {
    kb::cross_covariances(family, profile, scales, reals_of(*first), reals_of(*second), out);
  });
  return result;
}

py::object linear(py::handle /*self*/, py::handle left, py::handle right) {
  const auto first = clean_array<double>(left);
  const auto second = first ? clean_array<double>(right) : std::nullopt;
  if (!first || !second || !are_points(*first, *second)) return {};
  const std::span<const double> x = reals_of(*first);
  const std::span<const double> y = reals_of(*second);
  const auto width = static_cast<size_t>(first->shape(1));
  kb::Points many{x.data(), x.size() / width, y.size() / width};
  kb::Points few{y.data(), y.size() / width, 1};
  const double terms = real(many.count) * real(y.size());
  if (terms > most_shortcut_terms) return {};
  if (many.count <= few.count) std::swap(many, few);
  const bool is_small = terms <= most_looped_terms && many.count * few.count <= most_looped_results;
  if (!is_small && few.count > most_looped_points) {
    if (!all_at_most(x, huge) || !all_at_most(y, huge)) return {};
    return owned(PyNumber_MatrixMultiply(first->ptr(), second->attr(interned<"T">()).ptr()));
  }
  py::array result = new_like(*first, std::array{first->shape(0), second->shape(0)});
  auto* out = static_cast<double*>(result.mutable_data());
  const bool is_done = run_released(
      terms, [&] { return inner_product_kernels().checked(many, few, width, huge, out); });
  return is_done ? py::object(result) : py::object();
}

double information_gain(const py::tuple& description, int64_t rounds, double ridge, double growth) {
  const kb::Kernel kernel = as_kernel(description);
  return run_released(long_call,
                      [&] { return kb::information_gain(kernel, rounds, ridge, growth); });
}

kb::Channel as_channel(py::handle function) {
  if (function.is_none()) return {};
  return [function](const kb::Plan& plan, std::span<const double> averages, uint64_t seed,
                    kb::Feedback& feedback) {
    const py::gil_scoped_acquire acquire;
    const py::tuple result =
        function(to_array(averages), plan.recruits.users, plan.recruits.min_users,
                 to_array(plan.centre), plan.radius, seed);
    feedback.means = copy_of<double>(result[0]);
    require(feedback.means.size() == plan.centre.size(), "the means have the wrong size");
    feedback.privacy_variance = result[1].cast<double>();
    return result[2].cast<double>();
  };
}

Plain<double> simulate(const std::string& algorithm, const py::tuple& description,
                       const py::tuple& fields, const py::object& values, const py::tuple& noise,
                       double dropout, const py::object& function, const py::object& checkpoints,
                       const py::tuple& batch) {
  const kb::Kernel kernel = as_kernel(description);
  const kb::Settings settings = as_settings(fields);
  const kb::World world{kernel, borrow<double>(values), as_noise(noise), dropout};
  require(world.values.size() == kernel.size(), "each action needs a value");
  const kb::Channel channel = as_channel(function);
  const kb::Indices times = borrow<int64_t>(checkpoints);
  const size_t width = kb::Ledger::totals + times.size();
  const auto first = batch[1].cast<uint64_t>();
  const auto run = [&](random::Replicates& replicates, double* rows) {
    const auto body = [&](random::Stream& stream, size_t row) {
      kb::Ledger ledger(world.values, times, rows + row * width);
      if (algorithm == "gp-ucb") return kb::run_gp_ucb(world, settings, stream, ledger);
      if (algorithm == "bpe") return kb::run_bpe(world, settings, stream, ledger);
      kb::run_dpbe(world, settings, channel, stream, ledger);
    };
    // Runs go one at a time if they call Python, or if each may take much memory.
    const bool in_parallel = kernel.is_native() && !channel && kernel.size() <= 2048;
    const double cycles = 100 * kb::square(real(kernel.size())) + 5e4;
    if (in_parallel) return replicates.for_each(cycles, body);
    for (size_t row = 0; replicates.count() > 0; ++row) {
      replicates.take_before(first + row + 1).for_each(cycles, [&](random::Stream& stream, size_t) {
        body(stream, row);
      });
    }
  };
  return sample<double>(batch, {static_cast<py::ssize_t>(width)}, run);
}

}  // namespace

void bind_kernel_bandits(py::module_& module) {
  module.attr("HUGE") = huge;
  module.attr("NEGLIGIBLE_DECAY") = kb::negligible_decay;
  module.attr("PIECE_TERMS") = kb::Profile::terms;
  module.attr("PIECES_PER_OCTAVE") = 1 << kb::Profile::octave_bits;
  module.def("start", start);
  module.def("recruits", recruits);
  module.def("plan", plan);
  module.def("learn", learn);
  def_direct<cross_covariances>(module, "cross_covariances");
  def_shortcut<linear>(module, "linear_shortcut");
  module.def("information_gain", information_gain);
  module.def("student_quantile", kb::student_quantile);
  module.def("simulate", simulate);
}

}  // namespace fewbits::bindings
