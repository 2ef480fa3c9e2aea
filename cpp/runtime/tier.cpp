#include "runtime/tier.hpp"

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>

#if defined(FEWBITS_HAS_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace fewbits {
namespace {

std::atomic<Tier> active{Tier::portable};

bool has_neon() {
#if !defined(FEWBITS_HAS_NEON)
  return false;
#elif defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_PMULL) != 0;
#elif defined(__APPLE__)
  return true;  // All Apple silicon has PMULL.
#else
  return false;
#endif
}

// The builtin also asks XGETBV whether the system saves the wide registers.
bool has_avx2() {
#ifdef FEWBITS_HAS_AVX2
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("popcnt");
#else
  return false;
#endif
}

bool has_avx512() {
#ifdef FEWBITS_EMULATE_AVX512
  return has_avx2();
#elif defined(FEWBITS_HAS_AVX512)
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512ifma") &&
         __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("gfni") &&
         __builtin_cpu_supports("vpclmulqdq");
#else
  return false;
#endif
}

}  // namespace

const char* name_of(Tier tier) {
  constexpr std::array<const char*, tier_count> names{"portable", "neon", "avx2", "avx512"};
  return names.at(static_cast<size_t>(tier));
}

bool is_available(Tier tier) {
  const std::array<bool, tier_count> available{true, has_neon(), has_avx2(), has_avx512()};
  return available.at(static_cast<size_t>(tier));
}

Tier active_tier() { return active.load(std::memory_order_relaxed); }

void activate(Tier tier) {
  if (!is_available(tier)) {
    throw std::invalid_argument(std::string(name_of(tier)) + " is not available on this machine");
  }
  active.store(tier, std::memory_order_relaxed);
}

}  // namespace fewbits
