// Instruction-set dispatch. Each *.tier.cpp is compiled once per tier, into that tier's namespace.
#pragma once

#include "runtime/basics.hpp"

namespace fewbits {

enum class Tier : uint8_t { portable, neon, avx2, avx512 };
inline constexpr size_t tier_count = 4;

const char* name_of(Tier tier);
bool is_available(Tier tier);
Tier active_tier();
void activate(Tier tier);

}  // namespace fewbits

#ifdef FEWBITS_HAS_NEON
#define FEWBITS_IF_NEON(code) code
#else
#define FEWBITS_IF_NEON(code)
#endif
#ifdef FEWBITS_HAS_AVX2
#define FEWBITS_IF_AVX2(code) code
#else
#define FEWBITS_IF_AVX2(code)
#endif
#ifdef FEWBITS_HAS_AVX512
#define FEWBITS_IF_AVX512(code) code
#else
#define FEWBITS_IF_AVX512(code)
#endif

// Declares a table of kernels that each tier defines, and `name(tier)`, which picks one. Tables
// are constinit, so that importing the module runs no tier's code.
// clang-format off
#ifdef FEWBITS_TIER
#define FEWBITS_KERNEL_TABLE(Table, name) namespace FEWBITS_TIER { extern const Table name; }
#else
#define FEWBITS_KERNEL_TABLE(Table, name)                              \
  namespace portable { extern const Table name; }                      \
  namespace neon { extern const Table name; }                          \
  namespace avx2 { extern const Table name; }                          \
  namespace avx512 { extern const Table name; }                        \
  inline const Table& name([[maybe_unused]] Tier tier = active_tier()) { \
    FEWBITS_IF_AVX512(if (tier == Tier::avx512) return avx512::name;)  \
    FEWBITS_IF_AVX2(if (tier == Tier::avx2) return avx2::name;)        \
    FEWBITS_IF_NEON(if (tier == Tier::neon) return neon::name;)        \
    return portable::name;                                             \
  }
#endif
// clang-format on
