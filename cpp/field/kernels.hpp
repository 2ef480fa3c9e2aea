// The field kernels of each tier. Arrays of four are indexed by storage: 1, 2, 4 and 8 bytes.
#pragma once

#include "field/constants.hpp"
#include "linalg/product_kernel.hpp"
#include "runtime/tier.hpp"

namespace fewbits {

// `out` may be an operand.
using ElementwiseKernel = void (*)(const FieldConstants&, uint8_t* out, const uint8_t* a,
                                   const uint8_t* b, size_t count);

struct Arithmetic {
  ElementwiseKernel add;
  ElementwiseKernel subtract;
  ElementwiseKernel multiply;
};

struct ElementwiseKernels {
  Arithmetic binary[4];
  Arithmetic prime[4];
  bool (*has_zero[4])(const uint8_t* a, size_t count);
};
FEWBITS_KERNEL_TABLE(ElementwiseKernels, elementwise_kernels)

struct BinaryProduct {
  ProductKernel kernel;
  size_t maps_size;  // Zero if the kernel needs no table.
  void (*fill_maps)(const FieldConstants&, uint8_t* maps);
};

struct BinaryProducts {
  BinaryProduct by_storage[4];
};
FEWBITS_KERNEL_TABLE(BinaryProducts, binary_products)

// Kernel i serves primes of up to prime_product_bits[i] bits: beyond, its sums would overflow.
inline constexpr size_t prime_product_count = 7;
inline constexpr size_t prime_product_bits[prime_product_count] = {
    8, 12, 16, 23, 32, 2 * limb_bits(2), 64};

struct PrimeProducts {
  ProductKernel by_width[prime_product_count];
};
FEWBITS_KERNEL_TABLE(PrimeProducts, prime_products)

}  // namespace fewbits
