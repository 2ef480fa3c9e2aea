#include "erasure/shard_field.hpp"

#include <algorithm>
#include <bit>

namespace fewbits {
namespace {

// Walsh and Hadamard's transform. Taking it twice multiplies by the length.
// Every pass has the same shape, so that the short ones too run on vectors.
void transform_signs(std::span<uint64_t>& values, std::span<uint64_t>& spare) {
  const size_t half = values.size() / 2;
  for (size_t pass = half; pass != 0; pass /= 2) {
    for (size_t i = 0; i < half; ++i) {
      const uint64_t low = values[2 * i];
      const uint64_t high = values[2 * i + 1];
      spare[i] = low + high;
      spare[half + i] = low - high;
    }
    std::swap(values, spare);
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
      powers_(period_ + 3),
      inverses_(period_ + 1) {
  uint64_t power = 1;
  for (size_t i = 0; i < powers_.size(); ++i) {
    powers_[i] = static_cast<uint16_t>(power);
    if (i < period_) logarithms_[power] = static_cast<uint16_t>(i);
    power = power << 1 ^ (power >> (degree - 1)) * polynomial;
  }
  for (size_t i = 0; i < period_; ++i) inverses_[powers_[i]] = powers_[negated(i)];
}

// The scales are a convolution under XOR: of the logarithms of the numbers below `length`, with 1
// at each zero and -1 at each pole. Its sums may wrap on the way, but end below 2^48 in magnitude.
void ShardField::convolve(Points& scales, const Points& points, std::span<const size_t> zeros,
                          std::span<const size_t> poles, size_t length) const {
  std::vector<uint64_t> room(3 * length);
  std::span logarithms(room.data(), length);
  std::span sums(room.data() + length, length);
  std::span spare(room.data() + 2 * length, length);
  std::copy_n(logarithms_.data(), length, logarithms.data());
  for (const size_t zero : zeros) ++sums[zero];
  for (const size_t pole : poles) --sums[pole];
  transform_signs(logarithms, spare);
  transform_signs(sums, spare);
  for (size_t i = 0; i < length; ++i) sums[i] *= logarithms[i];
  transform_signs(sums, spare);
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

void ShardField::write_inverses(uint8_t* row, size_t z, std::span<const size_t> points) const {
  const uint16_t* inverses = inverses_.data();
  const auto write = [=]<class T>(T) {
    const size_t count = points.size();
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      store(row + i * sizeof(T), static_cast<T>(inverses[z ^ points[i]]));
    }
  };
  if (field_->element_size() == 1) return write(uint8_t{});
  write(uint16_t{});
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
