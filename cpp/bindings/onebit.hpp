// What the bindings of one-bit fits and of their queries share.
#pragma once

#include "bindings/arrays.hpp"
#include "onebit/records.hpp"

namespace fewbits::bindings {

// An array of records has the shape (items, 1 or 2, padded).
onebit::Records as_records(const Plain<float>& array, size_t rank);
void require_alike(const onebit::Records& a, const onebit::Records& b);

inline onebit::Link as_link(bool is_probit) {
  return is_probit ? onebit::Link::probit : onebit::Link::logistic;
}

void bind_onebit_queries(py::module_& module);

}  // namespace fewbits::bindings
