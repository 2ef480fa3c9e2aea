#include "erasure/scales.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "field/elementwise.hpp"

namespace fewbits {
namespace {

void multiply_out(const Field& field, uint8_t* scales, std::span<const size_t> points,
                  std::span<const size_t> zeros, std::span<const size_t> poles) {
  const size_t count = points.size();
  const Matrix spare(2, count, field.element_bits());
  const auto over = [&](std::span<const size_t> roots, uint8_t* product) {
    fill_elements(product, field.element_size(), count, 1);
    for (const size_t root : roots) {
      write_distances(field, spare.row(1), points, root);
      combine(field, Operation::multiply, product, {product}, {spare.row(1)}, count);
    }
  };
  over(zeros, scales);
  over(poles, spare.row(0));
  combine(field, Operation::divide, scales, {scales}, {spare.row(0)}, count);
}

// A row of the powers of an element that generates all the others but 0.
Matrix powers_of_generator(const Field& field) {
  const size_t period = field.largest();
  Matrix powers(1, period, field.element_bits());
  set(powers, 0, 0, 1);
  for (uint64_t base = 2;; ++base) {
    uint64_t factor = base;
    for (size_t known = 1; known < period; known *= 2, factor = field.multiply(factor, factor)) {
      combine(field, Operation::multiply, powers.columns_from(known).data, {powers.data},
              {reinterpret_cast<const uint8_t*>(&factor), true}, smaller(known, period - known));
    }
    size_t order = 1;
    while (order < period && get(powers, 0, order) != 1) ++order;
    if (order == period) return powers;
  }
}

// Walsh and Hadamard's transform. Taking it twice multiplies by the length.
void transform_signs(std::vector<uint64_t>& values) {
  for (size_t half = 1; half < values.size(); half *= 2) {
    for (size_t first = 0; first < values.size(); first += 2 * half) {
      for (size_t i = first; i < first + half; ++i) {
        const uint64_t high = values[i + half];
        values[i + half] = values[i] - high;
        values[i] += high;
      }
    }
  }
}

// The logarithm of a scale is a convolution under XOR: of the logarithms of the numbers below
// `length`, with 1 at each zero and -1 at each pole. Its sums may wrap on the way, but end below
// 2^48 in magnitude.
void convolve_logarithms(const Field& field, const View& scales, std::span<const size_t> points,
                         std::span<const size_t> zeros, std::span<const size_t> poles,
                         size_t length) {
  const Matrix powers = powers_of_generator(field);
  const size_t period = powers.columns;
  std::vector<uint64_t> logarithms(length);
  for (size_t i = 0; i < period; ++i) {
    if (const uint64_t power = get(powers, 0, i); power < length) logarithms[power] = i;
  }
  std::vector<uint64_t> sums(length);
  for (const size_t zero : zeros) ++sums[zero];
  for (const size_t pole : poles) --sums[pole];
  transform_signs(logarithms);
  transform_signs(sums);
  for (size_t i = 0; i < length; ++i) sums[i] *= logarithms[i];
  transform_signs(sums);
  const int shift = std::countr_zero(length);
  for (size_t i = 0; i < points.size(); ++i) {
    const uint64_t positive = sums[points[i]] + (period * poles.size() << shift);
    set(scales, 0, i, get(powers, 0, (positive >> shift) % period));
  }
}

}  // namespace

void write_distances(const Field& field, uint8_t* row, std::span<const size_t> points, size_t z) {
  with_element_type(field.element_size(), [=]<class T>(T) {
    for (size_t i = 0; i < points.size(); ++i) {
      store(row + i * sizeof(T), static_cast<T>(std::max<size_t>(points[i] ^ z, 1)));
    }
  });
}

Matrix scales_at(const Field& field, std::span<const size_t> points, std::span<const size_t> zeros,
                 std::span<const size_t> poles) {
  size_t all_bits = 0;
  for (const auto list : {points, zeros, poles}) {
    for (const size_t point : list) all_bits |= point;
  }
  const size_t length = std::bit_ceil(all_bits + 1);
  Matrix scales(1, points.size(), field.element_bits());
  const size_t factors = (points.size() + 64) * (zeros.size() + poles.size());
  if (factors > 4 * (length * std::bit_width(length) + field.largest())) {
    convolve_logarithms(field, scales, points, zeros, poles, length);
  } else {
    multiply_out(field, scales.data, points, zeros, poles);
  }
  return scales;
}

}  // namespace fewbits
