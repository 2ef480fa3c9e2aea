// The contract between the matrix product's driver and each tier's kernels.
#pragma once

#include "linalg/view.hpp"

namespace fewbits {

struct FieldConstants;

enum class Update : uint8_t { assign, add, subtract };

// c = a b, c += a b or c -= a b.
struct Product {
  View c;
  View a;
  View b;
  Update update;
};

struct ProductKernel {
  // `b` has at most `max_depth` rows and, its rows rounded up to `tile_depth` and its columns to
  // `tile_columns`, at most `max_area` entries. No operand is empty.
  void (*multiply)(const FieldConstants&, const Product&, uint8_t* scratch);
  size_t tile_rows;
  size_t tile_columns;
  size_t tile_depth;
  size_t max_depth;
  size_t max_area;
  size_t scratch_size;
  double cycles;  // Per multiply-add, roughly: it decides on threads and on Strassen's method.
};

}  // namespace fewbits
