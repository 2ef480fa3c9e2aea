"""Linear algebra over GF(2). A row is an integer whose bit j is column j, so adding is XOR."""

from collections.abc import Iterable

from reference.linalg import NoSolutionError


def pack(bits: Iterable[Iterable[int]]) -> list[int]:
    return [sum(int(bit) << j for j, bit in enumerate(row)) for row in bits]


def unpack(a: list[int], columns: int) -> list[list[int]]:
    return [[row >> j & 1 for j in range(columns)] for row in a]


def leading_column(row: int) -> int:
    return (row & -row).bit_length() - 1


def matmul(a: list[int], b: list[int]) -> list[int]:
    """Each row of `a` says which rows of `b` to add."""
    product = []
    for row in a:
        total = 0
        for j, term in enumerate(b):
            if row >> j & 1:
                total ^= term
        product.append(total)
    return product


class RowSpace:
    """The span of some rows, held as one row for each leading column."""

    def __init__(self, rows: Iterable[int] = ()) -> None:
        self._rows: dict[int, int] = {}
        self.extend(rows)

    @property
    def rank(self) -> int:
        return len(self._rows)

    def __contains__(self, row: int) -> bool:
        return self._remainder(row) == 0

    def add(self, row: int) -> bool:
        """Whether the space grew."""
        if row := self._remainder(row):
            self._rows[leading_column(row)] = row
        return row != 0

    def extend(self, rows: Iterable[int]) -> list[int]:
        """The indices of the rows that grew the space."""
        return [i for i, row in enumerate(rows) if self.add(row)]

    def pivots(self) -> list[int]:
        return sorted(self._rows)

    def basis(self) -> list[int]:
        """In reduced row echelon form: from the last row up, clear the later pivots' columns."""
        reduced: dict[int, int] = {}
        for pivot in reversed(self.pivots()):
            row = self._rows[pivot]
            for column, later in reduced.items():
                if row >> column & 1:
                    row ^= later
            reduced[pivot] = row
        return [reduced[pivot] for pivot in self.pivots()]

    def _remainder(self, row: int) -> int:
        while (column := leading_column(row)) in self._rows:
            row ^= self._rows[column]
        return row


def row_reduce(a: list[int]) -> list[int]:
    basis = RowSpace(a).basis()
    return basis + [0] * (len(a) - len(basis))


def pivots(a: list[int]) -> list[int]:
    return RowSpace(a).pivots()


def rank(a: list[int]) -> int:
    return RowSpace(a).rank


def solve(a: list[int], columns: int, b: list[int]) -> list[int]:
    """The x with a x = b whose free unknowns are 0."""
    x = [0] * columns
    for row in RowSpace(left | right << columns for left, right in zip(a, b, strict=True)).basis():
        if leading_column(row) >= columns:
            raise NoSolutionError("the equations imply 0 = 1")
        x[leading_column(row)] = row >> columns
    return x


def inverse(a: list[int]) -> list[int]:
    return solve(a, len(a), [1 << i for i in range(len(a))])


def null_space(a: list[int], columns: int) -> list[int]:
    """The reduced basis of the x with a x = 0."""
    equations = {leading_column(row): row for row in RowSpace(a).basis()}
    vectors = [
        1 << free | sum((row >> free & 1) << pivot for pivot, row in equations.items())
        for free in range(columns)
        if free not in equations
    ]
    return RowSpace(vectors).basis()
