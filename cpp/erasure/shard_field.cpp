#include "erasure/shard_field.hpp"

#include <bit>

namespace fewbits {
namespace {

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

}  // namespace

const ShardField& ShardField::of(size_t shards) {
  // Both outlive threads still at work.
  if (shards > 256 && shards <= most_shards) {
    static const ShardField* const pairs = new ShardField(16, 0x1002d);
    return *pairs;
  }
  static const ShardField* const bytes = new ShardField(8, 0x11d);
  return *bytes;
}

// The polynomial is primitive.
ShardField::ShardField(uint32_t degree, uint64_t polynomial)
    : field_(Field::binary(degree, polynomial & low_bits(degree))),
      period_(low_bits(degree)),
      logarithms_(period_ + 1),
      powers_(period_ + 3) {
  uint64_t power = 1;
  for (size_t i = 0; i < powers_.size(); ++i) {
    powers_[i] = static_cast<uint16_t>(power);
    if (i < period_) logarithms_[power] = static_cast<uint16_t>(i);
    power = power << 1 ^ (power >> (degree - 1)) * polynomial;
  }
}

// The scales are a convolution under XOR: of the logarithms of the numbers below `length`, with 1
// at each zero and -1 at each pole. Its sums may wrap on the way, but end below 2^48 in magnitude.
void ShardField::convolve(Points& scales, const Points& points, std::span<const size_t> zeros,
                          std::span<const size_t> poles, size_t length) const {
  std::vector<uint64_t> logarithms(logarithms_.data(), logarithms_.data() + length);
  std::vector<uint64_t> sums(length);
  for (const size_t zero : zeros) ++sums[zero];
  for (const size_t pole : poles) --sums[pole];
  transform_signs(logarithms);
  transform_signs(sums);
  for (size_t i = 0; i < length; ++i) sums[i] *= logarithms[i];
  transform_signs(sums);
  const int shift = std::countr_zero(length);
  for (size_t i = 0; i < points.size(); ++i) {
    scales[i] = ((sums[points[i]] + (period_ * poles.size() << shift)) >> shift) % period_;
  }
}

Points ShardField::scales_at(const Points& points, std::span<const size_t> zeros,
                             std::span<const size_t> poles) const {
  Points scales(points.size(), points.get_allocator());
  size_t all_bits = 0;
  for (const auto list : {std::span(points), zeros, poles}) {
    for (const size_t point : list) all_bits |= point;
  }
  const size_t length = std::bit_ceil(all_bits + 1);
  if (points.size() * (zeros.size() + poles.size()) > 3 * length * std::bit_width(length)) {
    convolve(scales, points, zeros, poles, length);
    return scales;
  }
  for (size_t i = 0; i < points.size(); ++i) {
    size_t sum = period_ * poles.size();
    for (const size_t zero : zeros) sum += logarithms_[points[i] ^ zero];
    for (const size_t pole : poles) sum -= logarithms_[points[i] ^ pole];
    scales[i] = sum % period_;
  }
  return scales;
}

void ShardField::write_coefficients(uint8_t* row, size_t z, size_t scale,
                                    std::span<const size_t> points,
                                    std::span<const size_t> scales) const {
  const uint16_t* logarithms = logarithms_.data();
  const uint16_t* powers = powers_.data();
  const auto write = [=]<class T>(T) {
    constexpr size_t bits = 8 * sizeof(T);
    constexpr size_t period = low_bits(bits);
    for (size_t i = 0; i < points.size(); ++i) {
      const size_t sum = scale + 2 * period - scales[i] - logarithms[z ^ points[i]];
      store(row + i * sizeof(T), static_cast<T>(powers[(sum & period) + (sum >> bits)]));
    }
  };
  if (field_->element_size() == 1) return write(uint8_t{});
  write(uint16_t{});
}

}  // namespace fewbits
