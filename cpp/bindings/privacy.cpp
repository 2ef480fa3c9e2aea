#include <cmath>

#include "bindings/arrays.hpp"
#include "bindings/borrowed.hpp"
#include "bindings/input.hpp"
#include "bindings/label_table.hpp"
#include "bindings/secure.hpp"
#include "privacy/gaussian.hpp"
#include "privacy/kernels.hpp"
#include "privacy/multipliers.hpp"
#include "privacy/release.hpp"
#include "runtime/buffer.hpp"

namespace fewbits::bindings {
namespace {

double cycles_for(size_t draws) { return privacy::cycles_per_draw * static_cast<double>(draws); }

py::object gaussian(size_t count, const py::function& source) {
  check_size(static_cast<double>(count) * sizeof(int64_t), "the noise");
  auto draws = fresh<int64_t>(count);
  const std::span target(draws.mutable_data(), count);
  random::SecureBits bits = secure_bits(source, privacy::words_for(count));
  run_released(cycles_for(count), [&] { privacy::draw_gaussian(bits, target); });
  return draws;
}

double largest_magnitude(const Reals& values) {
  const std::span<const double> reals = items_of(values);
  return run_released(static_cast<double>(reals.size()), [&] {
    return privacy::gaussian_kernels().largest_magnitude(reals.data(), reals.size());
  });
}

double composed(std::span<const double> multipliers) {
  return run_released(2 * real(multipliers.size()), [&] { return privacy::compose(multipliers); });
}

py::object compose_shortcut(py::handle multipliers) {
  double found = NAN;
  if (is_list_or_tuple(multipliers)) {
    std::vector<double> values(listed(multipliers).size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (!read_number(listed(multipliers)[i], values[i])) return {};
    }
    found = composed(values);
  } else if (const auto array = clean_array<double>(multipliers); array && array->ndim() == 1) {
    found =
        composed({static_cast<const double*>(array->data()), static_cast<size_t>(array->size())});
  }
  if (std::isnan(found)) return {};
  return py::float_(found);
}

py::array_t<int64_t> quantize(const Reals& values, double scale) {
  py::array_t<int64_t> integers(Shape(values.shape(), values.shape() + values.ndim()));
  const std::span<const double> reals(values.data(), values.size());
  int64_t* target = integers.mutable_data();
  run_released(cycles_for(reals.size()), [&] { privacy::quantize(reals, scale, target); });
  return integers;
}

Reals release(const Reals& values, double scale, const py::function& source) {
  Reals noisy(Shape(values.shape(), values.shape() + values.ndim()));
  const std::span<const double> reals(values.data(), values.size());
  double* target = noisy.mutable_data();
  random::SecureBits bits = secure_bits(source, privacy::words_for(reals.size()));
  run_released(cycles_for(reals.size()), [&] { privacy::release(reals, scale, bits, target); });
  return noisy;
}

}  // namespace

void bind_privacy(py::module_& module) {
  module.def("gaussian", &gaussian, py::arg("count"), py::arg("source"));
  module.def("largest_magnitude", &largest_magnitude, py::arg("values").noconvert());
  module.def("multiplier_for", &privacy::multiplier_for, py::arg("rho"));
  module.def(
      "compose", [](const Reals& values) { return composed(items_of(values)); },
      exact("multipliers"));
  def_shortcut<compose_shortcut>(module, "compose_shortcut");
  bind_label_table(module);
  module.def("quantize", &quantize, py::arg("values").noconvert(), py::arg("scale"));
  module.def("release", &release, py::arg("values").noconvert(), py::arg("scale"),
             py::arg("source"));
}

}  // namespace fewbits::bindings
