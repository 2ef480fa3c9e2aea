// Arithmetic on whole arrays, in pieces that stay in the cache, poll and share threads.
#pragma once

#include <array>
#include <span>
#include <stdexcept>

#include "field/field.hpp"

namespace fewbits {

struct DivisionByZero : std::domain_error {
  DivisionByZero() : std::domain_error("division by zero: 0 has no inverse in a field") {}
};

inline constexpr size_t piece_size = 8192;  // In bytes.
struct alignas(cache_line) Piece : std::array<uint8_t, piece_size> {};

struct Operand {
  const uint8_t* data;
  bool is_scalar = false;  // One element, repeated.
};

enum class Operation : uint8_t { add, subtract, multiply, divide };

// `out` may be an operand. A zero divisor throws before anything is written.
void combine(const Field& field, Operation operation, uint8_t* out, Operand a, Operand b,
             size_t count);
void negate(const Field& field, uint8_t* out, const uint8_t* a, size_t count);
void invert(const Field& field, uint8_t* out, const uint8_t* a, size_t count);
// The exponents are 64-bit.
void power(const Field& field, uint8_t* out, const uint8_t* a, Operand exponents, size_t count);

// Sums or multiplies along the middle axis of a contiguous (outer, length, inner) array.
void fold(const Field& field, Operation operation, uint8_t* out, const uint8_t* a, size_t outer,
          size_t length, size_t inner);

// As `fold`, over each range of the middle axis. `bounds` holds a start and a stop for each.
void fold_ranges(const Field& field, Operation operation, uint8_t* out, const uint8_t* a,
                 const std::array<size_t, 3>& shape, std::span<const int64_t> bounds);

// Adds or multiplies term i into the cell at positions[i], of `count` cells. Positions may repeat.
void combine_at(const Field& field, Operation operation, uint8_t* cells, size_t count,
                std::span<const int64_t> positions, Operand terms);

// As `fold`, keeping every partial result: `out` has the shape of `a`.
void scan(const Field& field, Operation operation, uint8_t* out, const uint8_t* a, size_t outer,
          size_t length, size_t inner);

// The sum of the products of two contiguous arrays.
uint64_t dot(const Field& field, const uint8_t* a, const uint8_t* b, size_t count);

}  // namespace fewbits
