// Elementwise arithmetic.
#include "field/element_kernels.hpp"
#include "field/kernels.hpp"
#include "field/packing.hpp"
#include "field/reduction.hpp"
#include "field/word_reduction.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// Up to this degree, shifting and adding in 32-bit lanes beats carry-less multiplication.
constexpr size_t max_shift_degree = sizeof(CarrylessWords) == vector_size && has_gfni ? 0 : 20;

// Runs `operation` on vectors V whose lanes each hold one element of type T.
template <class T, class V, class Operation>
FEWBITS_INLINE void for_vectors(uint8_t* out, const uint8_t* a, const uint8_t* b, size_t count,
                                const Operation& operation) {
  constexpr size_t lanes = sizeof(V) / sizeof(LaneOf<V>);
  const auto step = [&](size_t first, size_t size) FEWBITS_LAMBDA {
    const size_t offset = first * sizeof(T);
    const V x = load_widened<V, T>(a + offset, 0, size);
    const V y = load_widened<V, T>(b + offset, 0, size);
    store_narrowed<T>(out + offset, 0, size, operation(x, y));
  };
  size_t first = 0;
  for (; first + lanes <= count; first += lanes) step(first, lanes);
  if (first < count) step(first, count - first);
}

// Runs `operation` on elements widened to lanes of type Wide, with shifts in place of shuffles.
template <class T, class Wide, class Operation>
FEWBITS_INLINE void for_wide_lanes(uint8_t* out, const uint8_t* a, const uint8_t* b, size_t count,
                                   const Operation& operation) {
  for_vectors<T, Lanes<T>>(out, a, b, count, [&](Lanes<T> x, Lanes<T> y) FEWBITS_LAMBDA {
    constexpr auto mask = static_cast<Wide>(low_bits(8 * sizeof(T)));
    Lanes<Wide> result{};
    FEWBITS_UNROLL
    for (size_t shift = 0; shift < 8 * sizeof(Wide); shift += 8 * sizeof(T)) {
      result |= operation(Lanes<Wide>(x) >> shift & mask, Lanes<Wide>(y) >> shift & mask) << shift;
    }
    return Lanes<T>(result);
  });
}

// For an operation that only waits for memory, which serves a few loads in a row soonest.
template <class Operation>
FEWBITS_INLINE void for_bits(uint8_t* out, const uint8_t* a, const uint8_t* b, size_t size,
                             const Operation& operation) {
  constexpr size_t run = 4;
  size_t first = 0;
  for (; first + run * vector_size <= size; first += run * vector_size) {
    Words results[run];
    FEWBITS_UNROLL
    for (size_t i = 0; i < run; ++i) {
      const size_t offset = first + i * vector_size;
      results[i] = operation(load<Words>(a + offset), load<Words>(b + offset));
    }
    FEWBITS_UNROLL
    for (size_t i = 0; i < run; ++i) store(out + first + i * vector_size, results[i]);
  }
  for_vectors<uint8_t, Lanes<uint8_t>>(out + first, a + first, b + first, size - first, operation);
}

template <class T>
void add_binary(const FieldConstants& /*field*/, uint8_t* out, const uint8_t* a, const uint8_t* b,
                size_t count) {
  for_bits(out, a, b, count * sizeof(T), [](auto x, auto y) FEWBITS_LAMBDA { return x ^ y; });
}

// Horner's rule, with the elements at the top of their lanes so that sign bits steer it.
template <class T>
void multiply_by_shifts(const FieldConstants& field, uint8_t* out, const uint8_t* a,
                        const uint8_t* b, size_t count) {
  using V = Lanes<T>;
  const size_t degree = field.degree;
  const size_t shift = 8 * sizeof(T) - degree;
  const auto polynomial = static_cast<T>(field.modulus << shift);
  const auto top_set = [](V x) FEWBITS_LAMBDA { return V(Lanes<std::make_signed_t<T>>(x) < 0); };
  for_vectors<T, V>(out, a, b, count, [&](V x, V y) FEWBITS_LAMBDA {
    x = V(Words(x) << shift);
    y = V(Words(y) << shift);
    V product = x & top_set(y);
    for (size_t bit = 1; bit < degree; ++bit) {
      y += y;
      product = ((product + product) ^ (x & top_set(y))) ^ (top_set(product) & polynomial);
    }
    return V(Words(product) >> shift);
  });
}

FEWBITS_INLINE CarrylessWords multiply_wide(const FieldConstants& field, CarrylessWords x,
                                            CarrylessWords y) {
  return reduce(field, multiply_carryless(x << (word_bits - field.degree), y));
}

uint64_t multiply_polynomials(const FieldConstants& field, uint64_t a, uint64_t b) {
  return multiply_wide(field, CarrylessWords{a}, CarrylessWords{b})[0];
}

template <class T>
void multiply_binary(const FieldConstants& constants, uint8_t* out, const uint8_t* a,
                     const uint8_t* b, size_t count) {
  const FieldConstants field = constants;  // A copy that stores to `out` cannot alias.
  if constexpr (sizeof(T) == 1) {
    if (field.degree == 1) {
      return for_bits(out, a, b, count, [](auto x, auto y) FEWBITS_LAMBDA { return x & y; });
    }
  }
  if constexpr (sizeof(T) <= 4) {
    if (sizeof(T) <= 2 || field.degree <= max_shift_degree) {
      return multiply_by_shifts<T>(field, out, a, b, count);
    }
  }
  if constexpr (sizeof(T) >= 4) {
    for_vectors<T, CarrylessWords>(out, a, b, count, [&](auto x, auto y) FEWBITS_LAMBDA {
      return multiply_wide(field, x, y);
    });
  }
}

template <class T, bool Subtract>
void add_prime(const FieldConstants& field, uint8_t* out, const uint8_t* a, const uint8_t* b,
               size_t count) {
  const auto prime = Lanes<T>{} + static_cast<T>(field.modulus);
  for_vectors<T, Lanes<T>>(out, a, b, count, [&](auto x, auto y) FEWBITS_LAMBDA {
    return Subtract ? subtract_modulo(x, y, prime) : add_modulo(x, y, prime);
  });
}

// Barrett's reduction below 2^31. The scaled product times the reciprocal, whose leading bit is
// implicit, is 2^33 times the quotient and short by under 2^33, so one subtraction corrects it.
[[maybe_unused]] FEWBITS_INLINE HalfWords multiply_halves(const FieldConstants& field, HalfWords x,
                                                          HalfWords y) {
  const auto prime = static_cast<uint32_t>(field.modulus);
  const Words reciprocal = broadcast(field.barrett >> 32);
  const auto estimate = [&](Words left, Words right) FEWBITS_LAMBDA {
    const Words product = multiply_unsigned(left, right);
    return product + multiply_unsigned(product >> 32, reciprocal);
  };
  const auto left = Words(x << __builtin_clz(prime));
  const auto right = Words(y + y);
  const auto quotient = HalfWords(
      with_high_halves(estimate(left, right) >> 33, estimate(left >> 32, right >> 32) >> 1));
  const HalfWords rest = x * y - quotient * prime;
  const HalfWords lowered = rest - prime;
  return rest < lowered ? rest : lowered;
}

template <class T>
void multiply_prime(const FieldConstants& constants, uint8_t* out, const uint8_t* a,
                    const uint8_t* b, size_t count) {
  const FieldConstants field = constants;
  constexpr Tier tier = Tier::FEWBITS_TIER;
  if constexpr (sizeof(T) <= 2) {
    for_wide_lanes<T, uint32_t>(out, a, b, count, [&](HalfWords x, HalfWords y) FEWBITS_LAMBDA {
      return multiply_short(field, x, y);
    });
  } else if constexpr (sizeof(T) == 4 && tier == Tier::portable) {
    // Without a vector multiplier that widens, Barrett's reduction is faster on scalars.
    const uint64_t reciprocal = ~uint64_t{0} / field.modulus;
    for (size_t offset = 0; offset < count * sizeof(T); offset += sizeof(T)) {
      const uint64_t product = uint64_t{load<T>(a + offset)} * load<T>(b + offset);
      store(out + offset, static_cast<T>(reduce_word(product, field.modulus, reciprocal)));
    }
  } else if constexpr (sizeof(T) == 4) {
    if (field.modulus >> 31 == 0) {
      return for_vectors<T, HalfWords>(out, a, b, count, [&](auto x, auto y) FEWBITS_LAMBDA {
        return multiply_halves(field, x, y);
      });
    }
    for_wide_lanes<T, uint64_t>(out, a, b, count, [&](Words x, Words y) FEWBITS_LAMBDA {
      return reduce(field, multiply_unsigned(x, y), to_doubles(x) * to_doubles(y));
    });
  } else {
    for (size_t offset = 0; offset < count * sizeof(T); offset += sizeof(T)) {
      store(out + offset, multiply_modulo(field, load<T>(a + offset), load<T>(b + offset)));
    }
  }
}

template <class T>
bool has_zero(const uint8_t* a, size_t count) {
  constexpr size_t lanes = vector_size / sizeof(T);
  Words zeros{};
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) zeros |= Words(load<Lanes<T>>(a + i * sizeof(T)) == 0);
  bool found = false;
  for (size_t lane = 0; lane < word_lanes; ++lane) found |= zeros[lane] != 0;
  for (; i < count; ++i) found |= load<T>(a + i * sizeof(T)) == 0;
  return found;
}

// Where a byte map is two tables of 16 entries, `look_up` reads any such table. Each further bit
// of the index chooses between two halves.
template <size_t Bits>
FEWBITS_INLINE Words choose_entries(const ByteMap* tables, size_t first, Words indices) {
  if constexpr (Bits == 4) {
    return look_up(digit_table(tables[first / 2], first % 2), digit_of(indices, 0));
  } else {
    using Bytes = Lanes<int8_t>;
    const auto low = Bytes(choose_entries<Bits - 1>(tables, first, indices));
    const auto high = Bytes(choose_entries<Bits - 1>(tables, first + (1U << (Bits - 5)), indices));
    return Words(Bytes(indices << (8 - Bits)) < 0 ? high : low);
  }
}

template <size_t Bits>
void look_up_bytes(uint8_t* out, const uint8_t* a, size_t count, const uint8_t* table) {
  ByteMap tables[256 / sizeof(ByteMap)];
  __builtin_memcpy(tables, table, sizeof tables);
  for_vectors<uint8_t, Lanes<uint8_t>>(out, a, a, count, [&](auto x, auto) FEWBITS_LAMBDA {
    return Lanes<uint8_t>(choose_entries<Bits>(tables, 0, Words(x)));
  });
}

template <class T>
void look_up_elements(uint8_t* out, const uint8_t* a, size_t count, const uint8_t* table,
                      size_t bits) {
  if constexpr (sizeof(T) == 1 && digit_count == 2) {
    (bits <= 4 ? look_up_bytes<4> : look_up_bytes<8>)(out, a, count, table);
  } else {
    const uint64_t mask = low_bits(bits);
    pack_elements<T>(out, count, [=](size_t i) FEWBITS_LAMBDA {
      return load<T>(table + (load<T>(a + i * sizeof(T)) & mask) * sizeof(T));
    });
  }
}

template <class T>
constexpr Arithmetic binary{add_binary<T>, add_binary<T>, multiply_binary<T>};

template <class T>
constexpr Arithmetic prime{add_prime<T, false>, add_prime<T, true>, multiply_prime<T>};

}  // namespace

constinit const ElementwiseKernels elementwise_kernels{
    {binary<uint8_t>, binary<uint16_t>, binary<uint32_t>, binary<uint64_t>},
    {prime<uint8_t>, prime<uint16_t>, prime<uint32_t>, prime<uint64_t>},
    {has_zero<uint8_t>, has_zero<uint16_t>, has_zero<uint32_t>, has_zero<uint64_t>}};

constinit const ElementKernels element_kernels{
    {look_up_elements<uint8_t>, look_up_elements<uint16_t>, look_up_elements<uint32_t>,
     look_up_elements<uint64_t>},
    multiply_polynomials};

}  // namespace fewbits::FEWBITS_TIER
