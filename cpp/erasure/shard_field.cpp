#include "erasure/shard_field.hpp"

#include <algorithm>
#include <bit>

namespace fewbits {
namespace {

// Modulo 2^16 - 1, which both fields' periods divide. Negation is then the complement.
uint16_t add_around(uint16_t a, uint16_t b) {
  const auto sum = static_cast<uint16_t>(a + b);
  return static_cast<uint16_t>(sum + static_cast<uint16_t>(sum < a));
}

uint16_t fold(uint32_t value) {
  return add_around(static_cast<uint16_t>(value), static_cast<uint16_t>(value >> 16));
}

// Walsh and Hadamard's transform. Taking it twice multiplies by the length.
// Every pass has the same shape, so that the short ones too run on vectors.
void transform_signs(std::span<uint16_t>& values, std::span<uint16_t>& spare) {
  const size_t half = values.size() / 2;
  for (size_t pass = half; pass != 0; pass /= 2) {
    for (size_t i = 0; i < half; ++i) {
      const uint16_t low = values[2 * i];
      const uint16_t high = values[2 * i + 1];
      spare[i] = add_around(low, high);
      spare[half + i] = add_around(low, static_cast<uint16_t>(~high));
    }
    std::swap(values, spare);
  }
}

}  // namespace

uint8_t* Arena::allocate(size_t size) { return allocated_.emplace_front(size).data(); }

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

// At most the period, and equal modulo it.
uint16_t ShardField::reduced(uint32_t logarithm) const {
  const uint16_t sum = fold(logarithm);
  // The high byte gets the sum of both, with its carry brought around.
  return period_ > 255 ? sum : add_around(sum, std::rotl(sum, 8)) >> 8;
}

// The scales are a convolution under XOR: of the logarithms of the numbers below a power of two,
// with 1 at each zero and -1 at each pole. There is room for three lists of that length.
void ShardField::convolve(std::span<uint16_t> scales, Points points, Points zeros, Points poles,
                          std::span<uint16_t> room) const {
  const size_t length = room.size() / 3;
  std::span logarithms = room.first(length);
  std::span sums = room.subspan(length, length);
  std::span spare = room.last(length);
  std::copy_n(logarithms_.data(), length, logarithms.data());
  std::ranges::fill(sums, 0);
  for (const size_t zero : zeros) sums[zero] = 1;
  for (const size_t pole : poles) sums[pole] = 0xfffe;
  transform_signs(logarithms, spare);
  transform_signs(sums, spare);
  for (size_t i = 0; i < length; ++i) sums[i] = fold(uint32_t{sums[i]} * logarithms[i]);
  transform_signs(sums, spare);
  const int shift = std::countr_zero(length);  // Rotating by this divides by the length.
  for (size_t i = 0; i < points.size(); ++i) scales[i] = reduced(std::rotr(sums[points[i]], shift));
}

std::span<uint16_t> ShardField::scales_at(Points points, Points zeros, Points poles,
                                          Arena& arena) const {
  const std::span scales = arena.take<uint16_t>(points.size());
  size_t all_bits = 0;
  for (const Points list : {points, zeros, poles}) {
    for (const size_t point : list) all_bits |= point;
  }
  const size_t length = std::bit_ceil(all_bits + 1);
  if (points.size() * (zeros.size() + poles.size()) > (length + 32) * std::bit_width(length)) {
    convolve(scales, points, zeros, poles, arena.take<uint16_t>(3 * length));
    return scales;
  }
  for (size_t i = 0; i < points.size(); ++i) {
    // With at most 2^16 terms, it stays within 32 bits.
    auto sum = static_cast<uint32_t>(period_ * poles.size());
    for (const size_t zero : zeros) sum += logarithms_[points[i] ^ zero];
    for (const size_t pole : poles) sum -= logarithms_[points[i] ^ pole];
    scales[i] = reduced(sum);
  }
  return scales;
}

void ShardField::write_inverses(uint8_t* row, size_t z, Points points) const {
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

void ShardField::write_coefficients(uint8_t* row, size_t z, size_t scale, Points points,
                                    std::span<const uint16_t> scales) const {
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
