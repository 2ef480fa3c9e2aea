"""Textbook linear algebra over a field. A matrix is a list of rows, and is never modified.

A matrix without rows has no columns either.
"""

from reference.field import Field

Vector = list[int]
Matrix = list[Vector]


class NoSolutionError(ArithmeticError):
    """The matrix is singular, or the system is inconsistent."""


def width(a: Matrix) -> int:
    return len(a[0]) if a else 0


def identity(n: int) -> Matrix:
    return [[int(i == j) for j in range(n)] for i in range(n)]


def transpose(a: Matrix) -> Matrix:
    return [list(column) for column in zip(*a, strict=True)]


def dot(field: Field, x: Vector, y: Vector) -> int:
    return field.sum(field.multiply(a, b) for a, b in zip(x, y, strict=True))


def scale(field: Field, factor: int, x: Vector) -> Vector:
    return [field.multiply(factor, a) for a in x]


def outer(field: Field, x: Vector, y: Vector) -> Matrix:
    return [scale(field, a, y) for a in x]


def convolve(field: Field, x: Vector, y: Vector) -> Vector:
    result = [0] * (len(x) + len(y) - 1)
    for i, a in enumerate(x):
        for j, b in enumerate(y):
            result[i + j] = field.add(result[i + j], field.multiply(a, b))
    return result


def kron(field: Field, a: Matrix, b: Matrix) -> Matrix:
    return [[field.multiply(x, y) for x in left for y in right] for left in a for right in b]


def matmul(field: Field, a: Matrix, b: Matrix) -> Matrix:
    columns = transpose(b)
    return [[dot(field, row, column) for column in columns] for row in a]


def row_reduce(field: Field, a: Matrix, pivot_columns: int | None = None) -> Matrix:
    """Gauss-Jordan elimination, with pivots in the first `pivot_columns` columns only."""
    rows = [list(row) for row in a]
    top = 0
    for column in range(width(a) if pivot_columns is None else pivot_columns):
        found = _find_pivot(rows, top, column)
        if found is None:
            continue
        rows[top], rows[found] = rows[found], rows[top]
        rows[top] = scale(field, field.inverse(rows[top][column]), rows[top])
        for i, row in enumerate(rows):
            if i != top and row[column]:
                rows[i] = _subtract_multiple(field, row, row[column], rows[top])
        top += 1
    return rows


def pivots(field: Field, a: Matrix) -> list[int]:
    """The columns that do not depend on those before them."""
    return [_leading_column(row) for row in row_space(field, a)]


def rank(field: Field, a: Matrix) -> int:
    return len(row_space(field, a))


def plu(field: Field, a: Matrix) -> tuple[list[int], Matrix, Matrix]:
    """(order, L, U) with [a[i] for i in order] = L U.

    L is square and unit lower triangular, and U is in echelon form. A pivot is the first non-zero
    entry of its column, and is swapped into place.
    """
    order = list(range(len(a)))
    lower = [[0] * len(a) for _ in a]
    upper = [list(row) for row in a]
    top = 0
    for column in range(width(a)):
        found = _find_pivot(upper, top, column)
        if found is None:
            continue
        order[top], order[found] = order[found], order[top]
        lower[top], lower[found] = lower[found], lower[top]
        upper[top], upper[found] = upper[found], upper[top]
        reciprocal = field.inverse(upper[top][column])
        for i in range(top + 1, len(a)):
            lower[i][top] = field.multiply(upper[i][column], reciprocal)
            upper[i] = _subtract_multiple(field, upper[i], lower[i][top], upper[top])
        top += 1
    for i, row in enumerate(lower):
        row[i] = 1
    return order, lower, upper


def determinant(field: Field, a: Matrix) -> int:
    order, _, upper = plu(field, a)
    diagonal = field.product(row[i] for i, row in enumerate(upper))
    inversions = sum(earlier > later for i, later in enumerate(order) for earlier in order[:i])
    return field.negative(diagonal) if inversions % 2 else diagonal


def solve(field: Field, a: Matrix, b: Matrix) -> Matrix:
    """The x with a x = b whose free unknowns are 0."""
    unknowns = width(a)
    x = [[0] * width(b) for _ in range(unknowns)]
    for row in row_space(field, [left + right for left, right in zip(a, b, strict=True)]):
        pivot = _leading_column(row)
        if pivot >= unknowns:
            raise NoSolutionError("the equations imply 0 = 1")
        x[pivot] = row[unknowns:]
    return x


def inverse(field: Field, a: Matrix) -> Matrix:
    return solve(field, a, identity(len(a)))


# Each of the four subspaces is given by its one basis in reduced row echelon form.


def row_space(field: Field, a: Matrix) -> Matrix:
    return [row for row in row_reduce(field, a) if any(row)]


def column_space(field: Field, a: Matrix) -> Matrix:
    return row_space(field, transpose(a))


def null_space(field: Field, a: Matrix) -> Matrix:
    """The x with a x = 0: each free unknown in turn is 1, and the pivots' unknowns follow."""
    equations = {_leading_column(row): row for row in row_space(field, a)}
    basis = []
    for free, x in enumerate(identity(width(a))):
        if free not in equations:
            for pivot, row in equations.items():
                x[pivot] = field.negative(row[free])
            basis.append(x)
    return row_space(field, basis)


def left_null_space(field: Field, a: Matrix) -> Matrix:
    return null_space(field, transpose(a))


def _find_pivot(rows: Matrix, top: int, column: int) -> int | None:
    return next((i for i in range(top, len(rows)) if rows[i][column]), None)


def _leading_column(row: Vector) -> int:
    return next(j for j, entry in enumerate(row) if entry)


def _subtract_multiple(field: Field, x: Vector, factor: int, y: Vector) -> Vector:
    return [field.subtract(a, field.multiply(factor, b)) for a, b in zip(x, y, strict=True)]
