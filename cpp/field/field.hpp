// GF(2^m) or GF(p): its constants, its tables and the kernels that suit it.
#pragma once

#include <array>
#include <memory>

#include "field/kernels.hpp"
#include "runtime/buffer.hpp"

namespace fewbits {

class Field {
 public:
  // `polynomial` lacks its leading term. Irreducibility and primality are the caller's to check.
  static std::unique_ptr<Field> binary(uint32_t degree, uint64_t polynomial);
  static std::unique_ptr<Field> prime(uint64_t order);
  static const Field& gf2();

  [[nodiscard]] bool is_binary() const { return constants_.degree != 0; }
  [[nodiscard]] bool is_gf2() const { return constants_.degree == 1; }
  [[nodiscard]] uint64_t largest() const { return largest_; }
  [[nodiscard]] size_t element_size() const { return size_t{1} << storage_; }
  [[nodiscard]] uint32_t element_bits() const { return 8U << storage_; }
  [[nodiscard]] const FieldConstants& constants() const { return constants_; }

  [[nodiscard]] const Arithmetic& arithmetic() const;
  [[nodiscard]] bool has_zero(const uint8_t* elements, size_t count) const;

  struct Multiplier {
    const ProductKernel& kernel;
    FieldConstants constants;
  };
  [[nodiscard]] Multiplier multiplier(bool packed) const;

  [[nodiscard]] uint64_t subtract(uint64_t a, uint64_t b) const;
  [[nodiscard]] uint64_t multiply(uint64_t a, uint64_t b) const;
  [[nodiscard]] uint64_t invert(uint64_t a) const;

  // Inverts non-zero elements; `out` may be `a`.
  void invert(uint8_t* out, const uint8_t* a, size_t count) const;
  // Builds a small field's table of inverses, once the inversions asked of it repay that.
  void expect_inversions(size_t count) const;

 private:
  explicit Field(uint64_t largest);
  void set_toom_weights();
  void invert_together(uint8_t* out, const uint8_t* a, size_t count) const;
  [[nodiscard]] const uint8_t* inverses() const;

  uint64_t largest_;
  size_t storage_;  // log2 of the element size.
  FieldConstants constants_{};
  std::array<LazyTable, tier_count> maps_;
  LazyTable inverses_;
  mutable std::atomic<size_t> inversions_{0};
};

// Calls body(T{}) with the unsigned type of `size` bytes. A body that stores should capture by
// value: a store of bytes may alias whatever it reaches by reference.
template <class Body>
FEWBITS_INLINE decltype(auto) with_element_type(size_t size, Body body) {
  if (size == 1) return body(uint8_t{});
  if (size == 2) return body(uint16_t{});
  if (size == 4) return body(uint32_t{});
  return body(uint64_t{});
}

inline uint64_t load_element(const uint8_t* source, size_t size) {
  return with_element_type(size, [&]<class T>(T) -> uint64_t { return load<T>(source); });
}

inline void store_element(uint8_t* target, size_t size, uint64_t value) {
  with_element_type(size, [=]<class T>(T) { store(target, static_cast<T>(value)); });
}

inline void fill_elements(uint8_t* target, size_t size, size_t count, uint64_t value) {
  with_element_type(size, [=]<class T>(T) {
    for (size_t i = 0; i < count; ++i) store(target + i * sizeof(T), static_cast<T>(value));
  });
}

}  // namespace fewbits
