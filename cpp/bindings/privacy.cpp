#include "bindings/arrays.hpp"
#include "bindings/secure.hpp"
#include "privacy/composition.hpp"
#include "privacy/gaussian.hpp"
#include "privacy/kernels.hpp"
#include "privacy/release.hpp"
#include "runtime/buffer.hpp"

namespace fewbits::bindings {
namespace {

double cycles_for(size_t draws) { return privacy::cycles_per_draw * static_cast<double>(draws); }

py::array_t<int64_t> gaussian(size_t count, const py::function& source) {
  check_size(static_cast<double>(count) * sizeof(int64_t), "the noise");
  py::array_t<int64_t> draws(static_cast<py::ssize_t>(count));
  const std::span<int64_t> target(draws.mutable_data(), count);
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

py::tuple relative_precision(const Reals& multipliers) {
  const std::span<const double> values = items_of(multipliers);
  const privacy::Precision precision = run_released(2 * static_cast<double>(values.size()), [&] {
    return privacy::composition_kernels().relative_precision(values.data(), values.size());
  });
  return py::make_tuple(precision.least, precision.ties, precision.others);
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
  module.def("relative_precision", &relative_precision, exact("multipliers"));
  module.def("quantize", &quantize, py::arg("values").noconvert(), py::arg("scale"));
  module.def("release", &release, py::arg("values").noconvert(), py::arg("scale"),
             py::arg("source"));
}

}  // namespace fewbits::bindings
