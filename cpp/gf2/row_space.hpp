// A subspace of packed rows that grows.
#pragma once

#include <vector>

#include "linalg/matrix.hpp"

namespace fewbits {

class RowSpace {
 public:
  explicit RowSpace(size_t columns);

  [[nodiscard]] RowSpace clone() const;

  [[nodiscard]] size_t columns() const { return basis_.columns; }
  [[nodiscard]] size_t rank() const { return pivots_.size(); }

  bool add(const View& row);
  [[nodiscard]] bool contains(const View& row) const;
  // The indices of the rows that grew the space. If it throws, the space is as it was.
  std::vector<size_t> extend(const View& rows);
  // In reduced row echelon form.
  void copy_basis(const View& target) const;

 private:
  [[nodiscard]] Matrix remainder(const View& row) const;

  // Each row has a 1 at its pivot, where all others have 0. There may be rows to spare.
  Matrix basis_;
  std::vector<size_t> pivots_;
};

}  // namespace fewbits
