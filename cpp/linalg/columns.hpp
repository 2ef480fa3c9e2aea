// Moving a subset of a matrix's columns together, and back apart.
#pragma once

#include <span>
#include <vector>

#include "linalg/view.hpp"

namespace fewbits {

// Column j is bit j % 64 of word j / 64.
using ColumnSet = std::vector<uint64_t>;

ColumnSet column_set(std::span<const size_t> members, size_t columns);
ColumnSet complement(ColumnSet set, size_t columns);

// Copies the chosen columns of `spread`, in order, to `compact`, which may begin where it does or
// to its left. For an echelon form, give its `pivots`: what is left of them may be passed over.
void gather_columns(const View& compact, const View& spread, std::span<const uint64_t> chosen,
                    std::span<const size_t> pivots = {});
// The reverse; the other columns of `spread` become zero. With `pivots`, it has a row for each,
// and is already zero below its diagonal.
void scatter_columns(const View& spread, const View& compact, std::span<const uint64_t> chosen,
                     std::span<const size_t> pivots = {});

}  // namespace fewbits
