// Products with a side too short to fill a tile, or to repay packing its operands.
#pragma once

#include "field/field.hpp"
#include "linalg/product_kernel.hpp"

namespace fewbits {

using ThinProduct = void (*)(const Field&, const Product&);

// The routine for a product of this shape, or null if the kernel's tiles suit it. No operand is
// empty.
ThinProduct choose_thin_product(const Field& field, const ProductKernel& kernel,
                                const Product& product);

}  // namespace fewbits
