// The two fields of erasure shards, with tables of logarithms. They are part of the shards' format.
#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "field/field.hpp"

namespace fewbits {

inline constexpr size_t most_shards = size_t{1} << 16;

// Room on the stack for a small code's lists, which would take longer to allocate than to use.
class Arena : public std::pmr::monotonic_buffer_resource {
 public:
  Arena() : monotonic_buffer_resource(room_, sizeof room_) {}

 private:
  alignas(cache_line) uint8_t room_[4096];
};

using Points = std::pmr::vector<size_t>;

class ShardField {
 public:
  // That of a code of so many shards. There is none past `most_shards`, where bytes stand in.
  static const ShardField& of(size_t shards);

  [[nodiscard]] const Field& field() const { return *field_; }

  // The logarithm of 1 / x, from that of x.
  [[nodiscard]] size_t negated(size_t logarithm) const { return period_ - logarithm; }
  [[nodiscard]] uint16_t power(size_t logarithm) const { return powers_[logarithm]; }

  // For each of the points z, the logarithm of the product of z + t over the `zeros` t, divided by
  // that over the `poles`. Factors that vanish are left out.
  [[nodiscard]] Points scales_at(const Points& points, std::span<const size_t> zeros,
                                 std::span<const size_t> poles) const;

  // Writes 1 / (z + s) for each of the points s.
  void write_inverses(uint8_t* row, size_t z, std::span<const size_t> points) const;
  // The same times g(z) / g(s), given the logarithms of g.
  void write_coefficients(uint8_t* row, size_t z, size_t scale, std::span<const size_t> points,
                          std::span<const size_t> scales) const;

 private:
  ShardField(uint32_t degree, uint64_t polynomial);
  void convolve(Points& scales, const Points& points, std::span<const size_t> zeros,
                std::span<const size_t> poles, size_t length) const;

  std::unique_ptr<Field> field_;
  size_t period_;
  std::vector<uint16_t> logarithms_;  // To base x; that of 0 is 0.
  std::vector<uint16_t> powers_;      // Three more than a period.
  std::vector<uint16_t> inverses_;
};

}  // namespace fewbits
