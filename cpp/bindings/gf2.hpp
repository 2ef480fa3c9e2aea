// What `BitMatrix`'s own type shares with the calls on arrays of words.
#pragma once

#include "bindings/common.hpp"

namespace fewbits::bindings {

View packed(const py::array& words, size_t columns);
// These two give None unless all the entries are plainly bits.
py::object pack(const py::array& array);
py::object pack_lists(const py::tuple& rows, size_t columns);

void bind_bit_matrix(py::module_& module);

}  // namespace fewbits::bindings
