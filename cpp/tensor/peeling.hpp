// An order in which to solve one linear equation per entry, over any field.
#pragma once

#include <vector>

#include "tensor/entries.hpp"

namespace fewbits::tensor {

// Rows with a coordinate of their own are taken off first, as the fringe. The inner rows that
// remain are peeled: a row with one open coordinate solves for it, and when there is none, a
// coordinate is set aside for the dense core.
//
// Any values of the free and core coordinates extend through `inner` and then `fringe`. What is
// left to satisfy are the spare rows, and they constrain only the core.
struct Peeling {
  enum class Role : uint8_t { spare, inner, fringe, duplicate };

  struct Step {
    uint32_t row;
    uint32_t coordinate;
  };

  // It keeps pointing to the coordinates.
  explicit Peeling(const Entries& observed);

  Entries entries;
  std::vector<Role> roles;  // By row.
  std::vector<Step> inner;
  std::vector<Step> fringe;
  std::vector<uint32_t> core;
  // Scale can move between the modes of each connected part, so all coordinates but one of the
  // part's first row are free. For each core coordinate, this is that row's in the same mode.
  std::vector<uint32_t> twins;
  std::vector<uint8_t> is_live;  // By coordinate: whether a row uses it.
  std::vector<uint8_t> is_free;  // By coordinate: neither solved for nor in the core.
};

}  // namespace fewbits::tensor
