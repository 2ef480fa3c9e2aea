// Shard z is P(z) / prod_{j < k, j != z} (z + j) for one polynomial P of degree below k. Lagrange's
// formula then gives the inverse of any Cauchy submatrix in closed form:
//
//   shard w = sum over known s of  shard s * g(w) / (g(s) (w + s)),
//   g(z) = prod_{known parity t != z} (z + t) / prod_{lost data j != z} (z + j).
#include "erasure/cauchy.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "erasure/scales.hpp"
#include "erasure/transform.hpp"
#include "field/elementwise.hpp"
#include "linalg/matrix.hpp"
#include "linalg/product.hpp"

namespace fewbits {
namespace {

// Coefficients are made in bands of about this many: all of them could take gigabytes.
constexpr size_t band_entries = size_t{1} << 22;
// No transform repays fewer known or missing shards than this.
constexpr size_t least_transformed = 7;

// Shards, and g at their indices, which is absent where it is 1 throughout.
struct Shards {
  std::span<const size_t> indices;
  View rows;
  View scales;
};

void rebuild_by_product(const Field& field, const Shards& known, const Shards& missing) {
  const size_t count = known.rows.rows;
  const size_t total = missing.rows.rows;
  const bool is_scaled = !known.scales.is_empty();
  const Matrix band(smaller(total, ceil_div(band_entries, count)), count, field.element_bits());
  for (size_t first = 0; first < total; first += band.rows) {
    const View coefficients = band.row_range(0, smaller(band.rows, total - first));
    for_rows(coefficients, [&](size_t i) {
      uint8_t* row = coefficients.row(i);
      write_distances(field, row, known.indices, missing.indices[first + i]);
      if (is_scaled) combine(field, Operation::multiply, row, {row}, {known.scales.data}, count);
      invert(field, row, row, count);
      if (!is_scaled) return;
      combine(field, Operation::multiply, row, {missing.scales.columns_from(first + i).data, true},
              {row}, count);
    });
    multiply(field, {missing.rows.row_range(first, coefficients.rows), coefficients, known.rows,
                     Update::assign});
  }
}

std::vector<size_t> sorted(std::span<const size_t> indices) {
  std::vector<size_t> result(indices.begin(), indices.end());
  std::ranges::sort(result);
  return result;
}

// Row i has the bytes that `bytes_at(i)` gives.
template <class Bytes, class BytesAt>
std::vector<Placed<Bytes>> placed(const Shards& shards, const BytesAt& bytes_at) {
  std::vector<Placed<Bytes>> result(shards.indices.size());
  for (size_t i = 0; i < result.size(); ++i) {
    const uint64_t scale = shards.scales.is_empty() ? 1 : get(shards.scales, 0, i);
    result[i] = {shards.indices[i], static_cast<uint16_t>(scale), bytes_at(i)};
  }
  std::ranges::sort(result, {}, &Placed<Bytes>::point);
  return result;
}

void rebuild_by_transform(const Field& field, TransformShape shape, const Shards& known,
                          const Shards& missing) {
  const size_t size = known.rows.row_bytes();
  auto inputs = placed<Shard>(known, [&](size_t i) { return Shard{known.rows.row(i), size}; });
  for (auto& input : inputs) input.scale = static_cast<uint16_t>(field.invert(input.scale));
  const auto outputs =
      placed<Output>(missing, [&](size_t i) { return Output{missing.rows.row(i), {}}; });
  run_transform(field, shape, inputs, outputs, size);
}

}  // namespace

void rebuild_shards(const Field& field, std::span<const size_t> known, const View& shards,
                    std::span<const size_t> wanted, const View& out) {
  const size_t count = known.size();
  if (count == 0) throw std::invalid_argument("there must be a known shard");
  std::vector<size_t> position(std::ranges::max(known) + 1, count);
  for (size_t i = 0; i < count; ++i) position[known[i]] = i;
  const auto is_known = [&](size_t z) { return z < position.size() && position[z] != count; };

  std::vector<size_t> missing;
  std::vector<ptrdiff_t> offsets;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (is_known(wanted[i])) {
      copy_row(out, i, shards, position[wanted[i]]);
      poll(static_cast<double>(out.row_bytes()));
    } else {
      missing.push_back(wanted[i]);
      offsets.push_back(out.row(i) - out.data);
    }
  }
  if (missing.empty() || out.is_empty()) return;
  View targets = out;
  targets.rows = missing.size();
  targets.offsets = offsets.data();

  std::vector<size_t> parity;
  std::vector<size_t> lost;
  for (size_t i = 0; i < count; ++i) {
    if (known[i] >= count) parity.push_back(known[i]);
    if (!is_known(i)) lost.push_back(i);
  }
  Matrix scales;
  Shards from{known, shards, {}};
  Shards to{missing, targets, {}};
  if (!lost.empty()) {
    std::vector<size_t> points(known.begin(), known.end());
    points.insert(points.end(), missing.begin(), missing.end());
    scales = scales_at(field, points, parity, lost);
    from.scales = scales.column_range(0, count);
    to.scales = scales.columns_from(count);
  }
  if (smaller(count, missing.size()) >= least_transformed) {
    if (const auto shape =
            choose_transform(field, sorted(known), sorted(missing), out.row_bytes())) {
      return rebuild_by_transform(field, *shape, from, to);
    }
  }
  rebuild_by_product(field, from, to);
}

void update_parity(const Field& field, size_t first_data, const View& shards, size_t first_parity,
                   const View& out, Update update) {
  std::vector<size_t> data(shards.rows);
  std::iota(data.begin(), data.end(), first_data);
  const Matrix coefficients(out.rows, shards.rows, field.element_bits());
  for_rows(coefficients, [&](size_t i) {
    write_distances(field, coefficients.row(i), data, first_parity + i);
    invert(field, coefficients.row(i), coefficients.row(i), data.size());
  });
  multiply(field, {out, coefficients, shards, update});
}

}  // namespace fewbits
