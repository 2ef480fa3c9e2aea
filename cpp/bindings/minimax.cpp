#include "bindings/minimax.hpp"

#include <cmath>

#include "bindings/input.hpp"
#include "bindings/pointwise.hpp"
#include "minimax/bounds.hpp"

namespace fewbits::bindings {
namespace {

// NaN unless it is a plain number of moderate size.
double number_of(py::handle object) {
  double number = 0;
  return read_number(object.ptr(), number) ? number : std::nan("");
}

py::object kl_bernoulli(py::handle first, py::handle second) {
  const double p = number_of(first);
  const double q = number_of(second);
  const bool is_valid = 0 <= p && p <= 1 && 0 <= q && q <= 1;
  return is_valid ? py::object(py::float_(minimax::kl_bernoulli(p, q))) : py::object();
}

py::object kl_gaussian(py::handle mean0, py::handle sd0, py::handle mean1, py::handle sd1) {
  const std::array x{number_of(mean0), number_of(sd0), number_of(mean1), number_of(sd1)};
  if (!all_at_most(x, std::numeric_limits<double>::max()) || x[1] <= 0 || x[3] <= 0) return {};
  return py::float_(minimax::kl_gaussian(x[0], x[1], x[2], x[3]));
}

py::object log_code_size(py::handle first, py::handle second) {
  const double length = number_of(first);
  const double distance = number_of(second);
  const bool is_valid = 1 <= distance && distance <= length && length == std::floor(length) &&
                        distance == std::floor(distance);
  return is_valid ? py::object(py::float_(minimax::log_code_size(length, distance))) : py::object();
}

}  // namespace

void bind_minimax(py::module_& module) {
  def_pointwise<minimax::kl_bernoulli>(module, "kl_bernoulli");
  def_pointwise<minimax::kl_gaussian>(module, "kl_gaussian");
  def_pointwise<minimax::sharp_fano>(module, "sharp_fano");
  def_pointwise<minimax::log_code_size>(module, "log_code_size");
  def_shortcut<kl_bernoulli>(module, "kl_bernoulli_shortcut");
  def_shortcut<kl_gaussian>(module, "kl_gaussian_shortcut");
  def_shortcut<log_code_size>(module, "log_code_size_shortcut");
}

}  // namespace fewbits::bindings
