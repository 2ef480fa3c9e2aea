// The two fields of erasure shards, with tables of logarithms. They are part of the shards' format.
#pragma once

#include <forward_list>
#include <span>
#include <utility>
#include <vector>

#include "field/field.hpp"
#include "runtime/buffer.hpp"

namespace fewbits {

inline constexpr size_t most_shards = size_t{1} << 16;

// Room on the stack for a small code's lists, which would take longer to allocate than to use.
class Arena {
 public:
  // So many uninitialised items, from the start of a cache line.
  template <class T>
  std::span<T> take(size_t count) {
    const size_t size = round_up(count * sizeof(T), cache_line);
    uint8_t* const start =
        size <= sizeof room_ - used_ ? room_ + std::exchange(used_, used_ + size) : allocate(size);
    return {reinterpret_cast<T*>(start), count};
  }

 private:
  uint8_t* allocate(size_t size);

  alignas(cache_line) uint8_t room_[16 << 10];
  size_t used_ = 0;
  std::forward_list<Buffer> allocated_;
};

using Points = std::span<const size_t>;

class ShardField {
 public:
  // That of a code of so many shards. There is none past `most_shards`, where bytes stand in.
  static const ShardField& of(size_t shards);

  [[nodiscard]] const Field& field() const { return *field_; }

  // The logarithm of 1 / x, from that of x.
  [[nodiscard]] size_t negated(size_t logarithm) const { return period_ - logarithm; }
  [[nodiscard]] uint16_t power(size_t logarithm) const { return powers_[logarithm]; }
  [[nodiscard]] const uint16_t* inverses() const { return inverses_.data(); }

  // For each of the points z, the logarithm of the product of z + t over the `zeros` t, divided by
  // that over the `poles`. Factors that vanish are left out. No zero or pole comes twice.
  [[nodiscard]] std::span<uint16_t> scales_at(Points points, Points zeros, Points poles,
                                              Arena& arena) const;

  // Writes 1 / (z + s) for each of the points s.
  void write_inverses(uint8_t* row, size_t z, Points points) const;
  // The same times g(z) / g(s), given the logarithms of g.
  void write_coefficients(uint8_t* row, size_t z, size_t scale, Points points,
                          std::span<const uint16_t> scales) const;

 private:
  ShardField(uint32_t degree, uint64_t polynomial);
  void convolve(std::span<uint16_t> scales, Points points, Points zeros, Points poles,
                std::span<uint16_t> room) const;
  [[nodiscard]] uint16_t reduced(uint32_t logarithm) const;

  std::unique_ptr<Field> field_;
  size_t period_;
  std::vector<uint16_t> logarithms_;  // To base x; that of 0 is 0.
  std::vector<uint16_t> powers_;      // Three more than a period.
  std::vector<uint16_t> inverses_;
};

}  // namespace fewbits
