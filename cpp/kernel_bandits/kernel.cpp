#include "kernel_bandits/kernel.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

#include "runtime/parallel.hpp"

namespace fewbits::kernel_bandits {

Kernel::Kernel(Family family, std::span<const double> data, size_t width, Call call,
               Profile profile)
    : family_(family),
      data_(data),
      width_(width),
      call_(std::move(call)),
      profile_(profile),
      variances_(data.size() / width, 1.0) {
  for (size_t i = 0; i < size(); ++i) {
    const double* own = &data[i * width];
    if (family == Family::linear) variances_[i] = std::inner_product(own, own + width, own, 0.0);
    if (family == Family::table) variances_[i] = own[i];
    if (family == Family::call) variances_[i] = own[0];
    scale_ = std::max(scale_, variances_[i]);
  }
  if (scale_ == 0) scale_ = 1;
}

Columns Kernel::columns(Indices actions) const {
  Columns result{actions, {}};
  if (family_ > Family::linear) return result;
  result.coordinates.resize(panels_for(actions.size()) * width_);
  for (size_t i = 0; i < actions.size(); ++i) {
    Row* rows = &result.coordinates[i / panel_width * width_];
    const double* point = &data_[actions[i] * width_];
    for (size_t axis = 0; axis < width_; ++axis) rows[axis].lanes[i % panel_width] = point[axis];
  }
  return result;
}

void Kernel::evaluate(Indices rows, const Columns& columns, Row* out) const {
  const size_t count = columns.actions.size();
  const size_t panels = panels_for(count);
  std::vector<double> block;
  if (family_ == Family::call) {
    block.resize(rows.size() * count);
    call_(rows, columns.actions, block.data());
  }
  const auto covariances = panel_kernels().covariances;
  for (size_t i = 0; i < rows.size(); ++i, out += panels) {
    const double* own = &data_[rows[i] * width_];
    if (family_ <= Family::linear) {
      covariances(family_, profile_, columns.coordinates.data(), width_, panels, own, out);
      continue;
    }
    out[panels - 1] = {};
    for (size_t j = 0; j < count; ++j) {
      entry(out, j) = family_ == Family::table ? own[columns.actions[j]] : block[i * count + j];
    }
  }
  poll(real(rows.size() * panels) * (100 + 4 * real(columns.coordinates.size()) / real(panels)));
}

Panel Kernel::panel(Indices rows, Indices lanes) const {
  Panel result(rows.size());
  evaluate(rows, columns(lanes), result.data());
  return result;
}

Row Kernel::variances(Indices lanes) const {
  Row result{};
  for (size_t lane = 0; lane < lanes.size(); ++lane) result.lanes[lane] = variance(lanes[lane]);
  return result;
}

void Kernel::require_semidefinite(double variance) const {
  if (variance >= -1e-6 * scale_) return;
  throw std::domain_error("kernel must be positive semidefinite, but it gives a variance of " +
                          std::to_string(variance / scale_) + " times its largest");
}

void cross_covariances(Family family, const Profile& profile, std::span<const double> scales,
                       std::span<const double> left, std::span<const double> right, double* out) {
  const size_t width = scales.size();
  // The lanes run along the right side, unless it would leave most of them empty.
  const bool is_turned = right.size() < smaller(left.size(), panel_width * width);
  if (is_turned) std::swap(left, right);
  const size_t points = left.size() / width;
  const size_t lanes = right.size() / width;
  std::vector<double> scaled(left.size());
  for_each_polled(points, 4 * real(width), [&](size_t i) {
    for (size_t k = 0; k < width; ++k) scaled[i * width + k] = left[i * width + k] * scales[k];
  });
  const auto covariances = panel_kernels().covariances;
  // A block's coordinates stay in the first cache while every point passes.
  const size_t block = panel_width * ceil_div(128, width + 1);
  const double cycles_each = 8 + real(width) / 4;
  parallel_pieces(lanes, block, cycles_each * real(points), [&](size_t first, size_t count) {
    const size_t panels = panels_for(count);
    std::vector<Row> rows(panels * (width + 1));
    Row* results = &rows[panels * width];
    Row* row = rows.data();
    for (size_t j = 0; j < count; j += panel_width) {
      const size_t filled = smaller(panel_width, count - j);
      for (size_t k = 0; k < width; ++k, ++row) {
        const double* column = &right[(first + j) * width + k];
        const double scale = scales[k];
        for (size_t lane = 0; lane < filled; ++lane)
          row->lanes[lane] = column[lane * width] * scale;
      }
    }
    for (size_t i = 0; i < points; ++i) {
      covariances(family, profile, rows.data(), width, panels, &scaled[i * width], results);
      if (is_turned) {
        for (size_t j = 0; j < count; ++j) out[(first + j) * points + i] = entry(results, j);
      } else {
        std::memcpy(out + i * lanes + first, results, count * sizeof(double));
      }
      poll(cycles_each * real(count));
    }
  });
}

}  // namespace fewbits::kernel_bandits
