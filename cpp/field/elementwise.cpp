#include "field/elementwise.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>

#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

// From this length a scalar times an array is faster as a product of matrices, over GF(2^m).
constexpr size_t min_scaling_product = 256;

// For operands that are read in place: each new piece interrupts the processor's reading ahead.
constexpr size_t long_piece_size = size_t{256} << 10;

// `cycles` is a rough cost per byte.
template <class Body>
void for_pieces(const Field& field, size_t count, double cycles, const Body& body) {
  const size_t size = field.element_size();
  parallel_pieces(count, piece_size / size, cycles * static_cast<double>(size),
                  [&](size_t first, size_t length) { body(first * size, length); });
}

const uint8_t* piece_of(const Field& field, Operand operand, size_t offset, size_t length,
                        Piece& copies) {
  if (!operand.is_scalar) return operand.data + offset;
  const size_t size = field.element_size();
  fill_elements(copies.data(), size, length, load_element(operand.data, size));
  return copies.data();
}

ElementwiseKernel kernel_for(const Field& field, Operation operation) {
  const Arithmetic& arithmetic = field.arithmetic();
  if (operation == Operation::add) return arithmetic.add;
  return operation == Operation::subtract ? arithmetic.subtract : arithmetic.multiply;
}

void prepare_divisors(const Field& field, const uint8_t* divisors, size_t count) {
  if (field.has_zero(divisors, count)) throw DivisionByZero();
  field.expect_inversions(count);
}

View row_of(const Field& field, const uint8_t* data, size_t count) {
  return {const_cast<uint8_t*>(data), 0, 1, count, field.element_bits()};
}

// Combines `rows` > 0 rows of `width` elements into the first, by halves.
void fold_in_place(const Field& field, ElementwiseKernel kernel, uint8_t* data, size_t rows,
                   size_t width) {
  const size_t row_size = width * field.element_size();
  while (rows > 1) {
    const size_t half = rows / 2;
    rows -= half;
    kernel(field.constants(), data, data, data + rows * row_size, half * width);
  }
}

uint64_t xor_of(const uint8_t* elements, size_t size, size_t count) {
  return with_element_type(size, [=]<class T>(T total) -> uint64_t {
    for (size_t i = 0; i < count; ++i) total ^= load<T>(elements + i * sizeof(T));
    return total;
  });
}

uint64_t identity_of(Operation operation) { return operation == Operation::multiply ? 1 : 0; }

// Folds many short columns side by side, one in each lane of the kernel.
class ShortFolds {
 public:
  static constexpr size_t max_terms = 24;
  static constexpr size_t max_inner = 8;

  ShortFolds(const Field& field, Operation operation, size_t stride)
      : field_(field), operation_(operation), stride_(stride) {}

  void add(uint8_t* out, const uint8_t* first, size_t terms) {
    columns_[count_++] = {out, first, terms};
    longest_ = std::max(longest_, terms);
    if (count_ == columns_.size()) finish();
  }

  void finish() {
    with_element_type(field_.element_size(), [this]<class T>(T) { fold_columns<T>(); });
    poll(static_cast<double>(count_ * (longest_ + 1)));
    count_ = longest_ = 0;
  }

 private:
  template <class T>
  void fold_columns() const {
    const auto identity = static_cast<T>(identity_of(operation_));
    const ElementwiseKernel kernel = kernel_for(field_, operation_);
    const auto bytes = [](T* elements) { return reinterpret_cast<uint8_t*>(elements); };
    std::array<T, lanes> totals;
    std::array<T, lanes> terms;
    totals.fill(identity);
    for (size_t row = 0; row < longest_; ++row) {
      for (size_t i = 0; i < count_; ++i) {
        const Column& column = columns_[i];
        terms[i] = row < column.terms ? load<T>(column.first + row * stride_) : identity;
      }
      kernel(field_.constants(), bytes(totals.data()), bytes(totals.data()), bytes(terms.data()),
             count_);
    }
    for (size_t i = 0; i < count_; ++i) store(columns_[i].out, totals[i]);
  }

  struct Column {
    uint8_t* out;
    const uint8_t* first;
    size_t terms;
  };
  static constexpr size_t lanes = 128;

  const Field& field_;
  Operation operation_;
  size_t stride_;
  std::array<Column, lanes> columns_;
  size_t count_ = 0;
  size_t longest_ = 0;
};

}  // namespace

void combine(const Field& field, Operation operation, uint8_t* out, Operand a, Operand b,
             size_t count) {
  std::array<uint8_t, sizeof(uint64_t)> inverse{};
  if (operation == Operation::divide && b.is_scalar) {
    invert(field, inverse.data(), b.data, 1);
    b.data = inverse.data();
    operation = Operation::multiply;
  }
  if (operation == Operation::divide) prepare_divisors(field, b.data, count);
  if (operation == Operation::multiply && a.is_scalar != b.is_scalar && field.is_binary() &&
      !field.is_gf2() && count >= min_scaling_product) {
    if (b.is_scalar) std::swap(a, b);
    // Each piece of a one-row product is read before it is written.
    return multiply(field, {row_of(field, out, count), row_of(field, a.data, 1),
                            row_of(field, b.data, count), Update::assign});
  }
  const ElementwiseKernel kernel = kernel_for(field, operation);
  if (operation != Operation::divide && !a.is_scalar && !b.is_scalar) {
    const size_t size = field.element_size();
    const auto run = [&](size_t first, size_t length) {
      const size_t offset = first * size;
      kernel(field.constants(), out + offset, a.data + offset, b.data + offset, length);
    };
    if (count * size <= piece_size) return run(0, count);
    return parallel_pieces(count, long_piece_size / size, 0.3 * real(size), run);
  }
  for_pieces(field, count, 0.3, [&](size_t offset, size_t length) {
    Piece left;
    Piece right;
    const uint8_t* second = piece_of(field, b, offset, length, right);
    if (operation == Operation::divide) {
      field.invert(right.data(), second, length);
      second = right.data();
    }
    kernel(field.constants(), out + offset, piece_of(field, a, offset, length, left), second,
           length);
  });
}

void negate(const Field& field, uint8_t* out, const uint8_t* a, size_t count) {
  constexpr std::array<uint8_t, sizeof(uint64_t)> zero{};
  combine(field, Operation::subtract, out, {zero.data(), true}, {a}, count);
}

void invert(const Field& field, uint8_t* out, const uint8_t* a, size_t count) {
  prepare_divisors(field, a, count);
  for_pieces(field, count, 1,
             [&](size_t offset, size_t length) { field.invert(out + offset, a + offset, length); });
}

void power(const Field& field, uint8_t* out, const uint8_t* a, Operand exponents, size_t count) {
  const size_t size = field.element_size();
  const ElementwiseKernel kernel = field.arithmetic().multiply;
  for_pieces(field, count, 8.0 * static_cast<double>(size), [&](size_t offset, size_t length) {
    const auto multiply = [&](Piece& target, const uint8_t* x, const uint8_t* y) {
      kernel(field.constants(), target.data(), x, y, length);
    };
    const uint8_t* own = exponents.data + (exponents.is_scalar ? 0 : offset / size * 8);
    uint64_t in_some = 0;
    uint64_t in_all = ~uint64_t{0};
    for (size_t i = 0; i < (exponents.is_scalar ? 1 : length); ++i) {
      in_some |= load<uint64_t>(own + 8 * i);
      in_all &= load<uint64_t>(own + 8 * i);
    }
    Piece result;
    Piece factors;
    const auto factors_at = [&](size_t bit) -> const uint8_t* {
      if ((in_all >> bit & 1) != 0) return a + offset;
      with_element_type(size, [=, bases = a + offset, target = factors.data()]<class T>(T) {
        for (size_t i = 0; i < length; ++i) {
          const auto chosen = static_cast<T>(-(load<uint64_t>(own + 8 * i) >> bit & 1));
          store<T>(target + i * sizeof(T), ((load<T>(bases + i * sizeof(T)) ^ 1) & chosen) ^ 1);
        }
      });
      return factors.data();
    };
    if (in_some == 0) return fill_elements(out + offset, size, length, 1);
    size_t bit = std::bit_width(in_some) - 1;
    std::memcpy(result.data(), factors_at(bit), length * size);
    while (bit-- > 0) {
      multiply(result, result.data(), result.data());
      if ((in_some >> bit & 1) != 0) multiply(result, result.data(), factors_at(bit));
    }
    std::memcpy(out + offset, result.data(), length * size);
  });
}

void fold(const Field& field, Operation operation, uint8_t* out, const uint8_t* a, size_t outer,
          size_t length, size_t inner) {
  const size_t size = field.element_size();
  if (length == 0 || inner == 0) {
    return fill_elements(out, size, outer * inner, identity_of(operation));
  }
  const ElementwiseKernel kernel = kernel_for(field, operation);
  const size_t row_size = inner * size;
  // Short rows go through the kernel several at a time.
  const size_t group = std::clamp<size_t>(piece_size / row_size, 1, length);
  // Halving a short vector costs more in calls than a plain loop does in all.
  const bool is_short_xor =
      field.is_binary() && operation == Operation::add && inner == 1 && group == length;
  const auto cycles = static_cast<double>(length * row_size);
  parallel_pieces(outer, ceil_div(piece_size, length * row_size), cycles,
                  [&](size_t first, size_t count) {
                    Piece partial;
                    for (size_t i = first; i < first + count; ++i) {
                      const uint8_t* rows = a + i * length * row_size;
                      uint8_t* result = out + i * row_size;
                      if (is_short_xor) {
                        store_element(result, size, xor_of(rows, size, length));
                        continue;
                      }
                      uint8_t* sums = group > 1 ? partial.data() : result;
                      std::memcpy(sums, rows, group * row_size);
                      for (size_t row = group; row < length; row += group) {
                        kernel(field.constants(), sums, sums, rows + row * row_size,
                               smaller(group, length - row) * inner);
                        poll(static_cast<double>(group * row_size));
                      }
                      fold_in_place(field, kernel, sums, group, inner);
                      if (group > 1) std::memcpy(result, sums, row_size);
                    }
                  });
}

void fold_ranges(const Field& field, Operation operation, uint8_t* out, const uint8_t* a,
                 const std::array<size_t, 3>& shape, std::span<const int64_t> bounds) {
  const auto [outer, length, inner] = shape;
  if (inner == 0 || bounds.empty()) return;
  const size_t size = field.element_size();
  const size_t row_size = inner * size;
  ShortFolds short_folds(field, operation, row_size);
  for (size_t i = 0; i < outer; ++i) {
    for (size_t range = 0; range < bounds.size(); range += 2, out += row_size) {
      const auto start = static_cast<size_t>(bounds[range]);
      const auto stop = static_cast<size_t>(bounds[range + 1]);
      if (start > stop || stop > length) throw std::out_of_range("a range lies outside the axis");
      const uint8_t* rows = a + (i * length + start) * row_size;
      if (stop - start > ShortFolds::max_terms || inner > ShortFolds::max_inner) {
        fold(field, operation, out, rows, 1, stop - start, inner);
        continue;
      }
      for (size_t offset = 0; offset < row_size; offset += size) {
        short_folds.add(out + offset, rows + offset, stop - start);
      }
    }
  }
  short_folds.finish();
}

void combine_at(const Field& field, Operation operation, uint8_t* cells, size_t count,
                std::span<const int64_t> positions, Operand terms) {
  const auto update = [&]<class T>(T, const auto& step) {
    for (size_t first = 0; first < positions.size(); first += piece_size) {
      for (size_t i = first; i < smaller(first + piece_size, positions.size()); ++i) {
        const auto position = static_cast<size_t>(positions[i]);
        if (position >= count) throw std::out_of_range("a position lies outside the array");
        uint8_t* cell = cells + position * sizeof(T);
        const T term = load<T>(terms.data + (terms.is_scalar ? 0 : i * sizeof(T)));
        store(cell, static_cast<T>(step(load<T>(cell), term)));
      }
      poll(10.0 * piece_size);
    }
  };
  with_element_type(field.element_size(), [&](auto type) {
    if (operation == Operation::multiply) {
      update(type, [&](uint64_t a, uint64_t b) { return field.multiply(a, b); });
    } else if (field.is_binary()) {
      update(type, std::bit_xor<uint64_t>());
    } else {
      const uint64_t prime = field.constants().modulus;
      update(type, [=](uint64_t a, uint64_t b) { return add_modulo(a, b, prime); });
    }
  });
}

void scan(const Field& field, Operation operation, uint8_t* out, const uint8_t* a, size_t outer,
          size_t length, size_t inner) {
  const size_t row_size = inner * field.element_size();
  if (length == 0 || inner == 0) return;
  const ElementwiseKernel kernel = kernel_for(field, operation);
  // Short rows go several at a time: doubling gives each the total of the last `lag` rows, and
  // the result `lag` rows back supplies the rest.
  const size_t lag = std::bit_ceil(ceil_div(2 * cache_line, row_size));
  const size_t group = lag == 1 ? length : piece_size / row_size;
  const auto cycles = static_cast<double>(length * row_size);
  parallel_pieces(
      outer, ceil_div(piece_size, length * row_size), cycles, [&](size_t first, size_t count) {
        std::array<Piece, 2> windows;
        for (size_t i = first; i < first + count; ++i) {
          for (size_t start = 0; start < length; start += group) {
            const size_t rows = smaller(group, length - start);
            uint8_t* result = out + (i * length + start) * row_size;
            const uint8_t* source = a + (i * length + start) * row_size;
            if (start > 0) {
              std::memcpy(result, source, rows * row_size);
              kernel(field.constants(), result, result, result - row_size, inner);
              source = result;
            }
            for (size_t span = 1, turn = 0; span < smaller(lag, rows); span *= 2, turn ^= 1) {
              uint8_t* window = windows[turn].data();
              std::memcpy(window, source, span * row_size);
              kernel(field.constants(), window + span * row_size, source + span * row_size, source,
                     (rows - span) * inner);
              source = window;
            }
            std::memmove(result, source, smaller(lag, rows) * row_size);
            for (size_t row = lag; row < rows; row += lag) {
              kernel(field.constants(), result + row * row_size, source + row * row_size,
                     result + (row - lag) * row_size, smaller(lag, rows - row) * inner);
              poll(static_cast<double>(lag * row_size));
            }
          }
        }
      });
}

uint64_t dot(const Field& field, const uint8_t* a, const uint8_t* b, size_t count) {
  if (count == 0) return 0;
  const size_t size = field.element_size();
  const Arithmetic& arithmetic = field.arithmetic();
  const size_t piece = smaller(count, piece_size / size);
  Piece sums;
  Piece terms;
  arithmetic.multiply(field.constants(), sums.data(), a, b, piece);
  for (size_t first = piece; first < count; first += piece) {
    const size_t length = smaller(piece, count - first);
    arithmetic.multiply(field.constants(), terms.data(), a + first * size, b + first * size,
                        length);
    arithmetic.add(field.constants(), sums.data(), sums.data(), terms.data(), length);
    poll(piece_size);
  }
  fold_in_place(field, arithmetic.add, sums.data(), piece, 1);
  return load_element(sums.data(), size);
}

}  // namespace fewbits
