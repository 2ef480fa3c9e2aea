cmake_minimum_required(VERSION 3.22...4.1)
project(fewbits LANGUAGES CXX)

option(FEWBITS_WERROR "Treat warnings as errors" OFF)
option(FEWBITS_EMULATE_AVX512 "For tests: run the AVX-512 tier on SIMDe's model of it" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move one tier's instructions onto another's path.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(CheckCXXCompilerFlag)

include_directories(cpp)
add_compile_options(-Wall -Wextra -ffp-contract=off $<$<BOOL:${FEWBITS_WERROR}>:-Werror>)

file(GLOB sources CONFIGURE_DEPENDS cpp/*/*.cpp)
file(GLOB tier_sources CONFIGURE_DEPENDS cpp/*/*.tier.cpp)
list(REMOVE_ITEM sources ${tier_sources})

pybind11_add_module(_core ${sources})
target_compile_definitions(_core PRIVATE FEWBITS_VERSION="${SKBUILD_PROJECT_VERSION}")
target_link_libraries(_core PRIVATE Threads::Threads)

# Compiles the kernels with the given flags, unless the compiler rejects them.
function(add_tier name)
  list(JOIN ARGN " " flags)
  check_cxx_compiler_flag("${flags}" compiles_${name})
  if(NOT compiles_${name})
    return()
  endif()
  add_library(${name} OBJECT ${tier_sources})
  # These passes of GCC's reorder a tile's sums until they no longer fit in registers.
  target_compile_options(
    ${name} PRIVATE ${ARGN} "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre;-fno-tree-reassoc;-fno-tree-ter>")
  target_compile_definitions(${name} PRIVATE FEWBITS_TIER=${name} FEWBITS_TRAITS="simd/${name}.hpp")
  string(TOUPPER ${name} upper)
  target_compile_definitions(_core PRIVATE FEWBITS_HAS_${upper})
  target_link_libraries(_core PRIVATE ${name})
endfunction()

add_tier(portable -Wno-psabi)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2_flags -mavx2 -mbmi -mbmi2 -mfma -mpclmul -mpopcnt)
  add_tier(avx2 ${avx2_flags})
  if(FEWBITS_EMULATE_AVX512)
    add_tier(avx512 ${avx2_flags} -Wno-psabi)
    target_include_directories(avx512 SYSTEM BEFORE PRIVATE tests/emulation)
    target_compile_definitions(_core PRIVATE FEWBITS_EMULATE_AVX512)
  else()
    add_tier(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi
             -mavx512ifma -mavx512vnni -mgfni -mvpclmulqdq)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_tier(neon -march=armv8-a+crypto)
endif()

install(TARGETS _core DESTINATION fewbits)
