// Shard z is P(z) / prod_{j < k, j != z} (z + j) for one polynomial P of degree below k. Lagrange's
// formula then gives the inverse of any Cauchy submatrix in closed form:
//
//   shard w = sum over known s of  shard s * g(w) / (g(s) (w + s)),
//   g(z) = prod_{known parity t != z} (z + t) / prod_{lost data j != z} (z + j).
#include "erasure/cauchy.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "bytes/xor.hpp"
#include "erasure/transform.hpp"
#include "linalg/matrix.hpp"
#include "linalg/product.hpp"

namespace fewbits {
namespace {

// Coefficients are made in bands of about this many: all of them could take gigabytes.
constexpr size_t band_entries = size_t{1} << 22;
// No transform repays fewer known or missing shards than this.
constexpr size_t least_transformed = 7;
// Shards of bytes are short up to this length, if the multiply-adds are so few, and the missing
// shards repay packing the known ones.
constexpr size_t longest_short = 128;
constexpr size_t most_short_work = size_t{1} << 19;
constexpr size_t most_known_per_missing = 24;

// Shards, and the logarithms of g at their indices. There are none where g is 1.
struct Shards {
  [[nodiscard]] size_t scale(size_t i) const { return scales.empty() ? 0 : scales[i]; }

  Points indices;
  const View& rows;
  std::span<const uint16_t> scales;
};

void update_by_product(const ShardField& symbols, const Shards& known, const Shards& missing,
                       Update update, Arena& arena) {
  const size_t count = known.rows.rows;
  const size_t total = missing.rows.rows;
  const size_t height = count * total <= band_entries ? total : ceil_div(band_entries, count);
  const size_t stride = count * symbols.field().element_size();
  auto* band = arena.take<uint8_t>(height * stride).data();
  for (size_t first = 0; first < total; first += height) {
    const View coefficients{band, static_cast<ptrdiff_t>(stride), smaller(height, total - first),
                            count, known.rows.bits};
    for_rows(coefficients, [&](size_t i) {
      const size_t index = missing.indices[first + i];
      if (known.scales.empty())
        return symbols.write_inverses(coefficients.row(i), index, known.indices);
      symbols.write_coefficients(coefficients.row(i), index, missing.scales[first + i],
                                 known.indices, known.scales);
    });
    multiply(symbols.field(),
             {missing.rows.row_range(first, coefficients.rows), coefficients, known.rows, update});
  }
}

// Says whether that is quicker than the product, and does nothing otherwise.
bool rebuild_by_transform(const ShardField& symbols, const Shards& known, const Shards& missing) {
  const size_t size = known.rows.row_bytes();
  std::vector<size_t> in_order(missing.indices.begin(), missing.indices.end());
  std::ranges::sort(in_order);
  const auto shape = choose_transform(symbols.field(), known.indices, in_order, size);
  if (!shape) return false;
  std::vector<Placed<Shard>> inputs(known.indices.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const uint16_t scale = symbols.power(symbols.negated(known.scale(i)));
    inputs[i] = {known.indices[i], scale, {known.rows.row(i), size}};
  }
  std::vector<Placed<uint8_t*>> outputs(missing.indices.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = {missing.indices[i], symbols.power(missing.scale(i)), missing.rows.row(i)};
  }
  std::ranges::sort(outputs, {}, &Placed<uint8_t*>::point);
  run_transform(symbols.field(), *shape, inputs, outputs, size);
  return true;
}

void rebuild_short(const ShardField& symbols, const Shards& known, const Shards& missing,
                   Arena& arena) {
  const auto scaled = [&](const Shards& shards, bool divides) {
    const std::span factors = arena.take<uint8_t>(shards.scales.size());
    std::ranges::transform(shards.scales, factors.begin(), [&](size_t scale) {
      return static_cast<uint8_t>(symbols.power(divides ? symbols.negated(scale) : scale));
    });
    return ScaledRows{shards.rows, shards.indices.data(),
                      factors.empty() ? nullptr : factors.data()};
  };
  const ShortKernel& kernel = short_kernel();
  kernel.multiply(symbols.field().multiplier(false).constants.maps, symbols.inverses(),
                  scaled(known, true), scaled(missing, false),
                  arena.take<uint8_t>(known.rows.rows * kernel.room_per_input).data());
}

void compute(const ShardField& symbols, const Shards& known, const Shards& missing, Arena& arena) {
  const size_t length = known.rows.columns;
  if (known.rows.bits == 8 && length <= longest_short &&
      known.rows.rows <= most_known_per_missing * missing.rows.rows &&
      known.rows.rows * missing.rows.rows * round_up(length, cache_line) <= most_short_work) {
    return rebuild_short(symbols, known, missing, arena);
  }
  if (smaller(known.rows.rows, missing.rows.rows) < least_transformed ||
      !rebuild_by_transform(symbols, known, missing)) {
    update_by_product(symbols, known, missing, Update::assign, arena);
  }
}

// The data shards that are not known.
Points lost_among(Points known, size_t count, Arena& arena) {
  const std::span lost = arena.take<size_t>(count);
  for (size_t index = 0, found = 0; found < count; ++index) {
    if (known[index - found] != index) lost[found++] = index;
  }
  return lost;
}

}  // namespace

void rebuild_shards(const ShardField& symbols, Points known, const View& shards, Points wanted,
                    const View& out) {
  if (out.is_empty()) return;
  const size_t count = known.size();
  Arena arena;
  // Parity from the data, where g is 1.
  if (known.back() < count && std::ranges::min(wanted) >= count) {
    return compute(symbols, {known, shards, {}}, {wanted, out, {}}, arena);
  }
  // The known shards, and then the missing ones.
  const std::span points = arena.take<size_t>(count + wanted.size());
  std::ranges::copy(known, points.begin());
  const std::span offsets = arena.take<ptrdiff_t>(wanted.size());
  View targets{out.data, 0, 0, out.columns, out.bits, 0, offsets.data()};
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto place = std::ranges::lower_bound(known, wanted[i]);
    if (place != known.end() && *place == wanted[i]) {
      xor_kernels().copy(out.row(i), shards.row(static_cast<size_t>(place - known.begin())),
                         out.row_bytes());
      poll(real(out.row_bytes()));
    } else {
      points[count + targets.rows] = wanted[i];
      offsets[targets.rows++] = out.row(i) - out.data;
    }
  }
  if (targets.rows == 0) return;

  const Points parity(std::ranges::lower_bound(known, count), known.end());
  const std::span scales = symbols.scales_at(points.first(count + targets.rows), parity,
                                             lost_among(known, parity.size(), arena), arena);
  const Shards from{known, shards, scales.first(count)};
  const Shards to{points.subspan(count, targets.rows), targets, scales.subspan(count)};
  compute(symbols, from, to, arena);
}

void update_parity(const ShardField& symbols, size_t first_data, const View& shards,
                   size_t first_parity, const View& out, Update update) {
  Arena arena;
  const std::span data = arena.take<size_t>(shards.rows);
  std::iota(data.begin(), data.end(), first_data);
  const std::span parity = arena.take<size_t>(out.rows);
  std::iota(parity.begin(), parity.end(), first_parity);
  update_by_product(symbols, {data, shards, {}}, {parity, out, {}}, update, arena);
}

}  // namespace fewbits
