// The compiler's vector types, which carry all the arithmetic that needs no special instruction.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits {

template <class T, size_t Size>
struct VectorOf {
  using type [[gnu::vector_size(Size)]] = T;
};

template <class T, size_t Size>
using Vector = typename VectorOf<T, Size>::type;

// The two halves of each lane's 128-bit product.
template <class V>
struct Halves {
  V low;
  V high;
};

}  // namespace fewbits
