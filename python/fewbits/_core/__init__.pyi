"""The C++ core.

It checks dtypes and shapes, so that no call touches memory that it should not. That values are
field elements is the caller's promise.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fewbits._core import bit_matrix as bit_matrix
from fewbits._core import counter as counter
from fewbits._core import factorization as factorization
from fewbits._core import field_array as field_array
from fewbits._core import gof as gof
from fewbits._core import kernel_bandits as kernel_bandits
from fewbits._core import minimax as minimax
from fewbits._core import onebit as onebit
from fewbits._core import pir as pir
from fewbits._core import privacy as privacy
from fewbits._core import probe_bandits as probe_bandits
from fewbits._core import urns as urns
from fewbits._simulation import Batch
from fewbits._typing import Bytes, Flags, Floats, Integers, Words
from fewbits.tensor._observations import Observations

type _Array = np.ndarray[Any, Any]

__version__: str
MAX_BYTES: int
"""The largest array that a call will allocate."""

def available_simd() -> list[str]:
    """The tiers that this build and processor can run, slowest first."""

def get_simd() -> str: ...
def set_simd(name: str) -> None: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int) -> None: ...
def set_strassen_cutoff(size: int) -> None:
    """For tests: the smallest dimension that Strassen's method splits; 0 is the tuned default."""

def check_size(size: float, name: str) -> None:
    """Raise ValueError if an array of `size` bytes is past the limit."""

@final
class Field:
    """Arithmetic on arrays of the field's smallest unsigned dtype.

    A new array has the Python type of the first operand.
    """

    @staticmethod
    def binary(degree: int, polynomial: int) -> Field:
        """GF(2^degree); `polynomial` is irreducible and lacks its leading term."""

    @staticmethod
    def prime(order: int) -> Field: ...
    def read(self, values: object, array_type: type, /) -> _Array | None:
        """A new plain array from nested lists and tuples; None unless all is as expected.

        They hold integers, or contiguous arrays of the field's dtype, plain or of `array_type`.
        """

    # Elementwise, with NumPy's broadcasting and any strides or overlap. These return None unless
    # every array has the field's dtype, `a` and `b` have one Python type and broadcast together,
    # and `out` is writable and has the result's shape.
    # A zero divisor raises ZeroDivisionError before `out` is written.
    def add[A: _Array](self, a: A, b: object, out: A | None = None, /) -> A | None: ...
    def subtract[A: _Array](self, a: A, b: object, out: A | None = None, /) -> A | None: ...
    def multiply[A: _Array](self, a: A, b: object, out: A | None = None, /) -> A | None: ...
    def divide[A: _Array](self, a: A, b: object, out: A | None = None, /) -> A | None: ...
    def negative[A: _Array](self, a: A, out: A | None = None, /) -> A | None: ...
    def reciprocal[A: _Array](self, a: A, out: A | None = None, /) -> A | None: ...
    def power[A: _Array](self, a: A, exponents: Words, out: A | None = None, /) -> A | None:
        """`exponents` is uint64; 0**0 is 1."""

    def add_at(self, a: _Array, positions: Integers, b: _Array, /) -> None:
        """a.flat[positions[i]] += b.flat[i] for each i. `a` is C-contiguous; `b` may be 0-d."""

    def multiply_at(self, a: _Array, positions: Integers, b: _Array, /) -> None: ...

    # From here on any strides will do; another dtype is a TypeError.
    def sum[A: _Array](self, a: A, /) -> A:
        """(outer, n, inner) -> (outer, inner)."""

    def product[A: _Array](self, a: A, /) -> A: ...
    def running_sum[A: _Array](self, a: A, /) -> A:
        """Along the middle axis of (outer, n, inner)."""

    def running_product[A: _Array](self, a: A, /) -> A: ...
    def range_sums[A: _Array](self, a: A, starts: Integers, skips_first: bool, /) -> A:
        """NumPy's reduceat along the middle axis, perhaps without each range's first term."""

    def range_products[A: _Array](self, a: A, starts: Integers, skips_first: bool, /) -> A: ...

    # Linear algebra on the last two axes. Leading axes are a stack, and are equal in two
    # operands (broadcast views cost nothing). GF(2) is packed on the way in.
    def matmul[A: _Array](self, a: A, b: _Array, /) -> A: ...
    def rank(self, a: _Array, /) -> Integers: ...
    def determinant[A: _Array](self, a: A, /) -> A: ...
    def row_reduce[A: _Array](self, a: A, pivot_columns: int, /) -> A:
        """Reduced row echelon form, with pivots in the first `pivot_columns` columns only."""

    def inverse[A: _Array](self, a: A, /) -> A:
        """Raises LinAlgError if a matrix is singular."""

    def solve[A: _Array](self, a: A, b: _Array, /) -> A:
        """(m, n), (m, k) -> (n, k) with free unknowns 0; LinAlgError if there is no solution."""

    def plu[A: _Array](self, a: A, /) -> tuple[Integers, A, A]:
        """(order, L, U) with a[order] = L @ U, L square unit lower triangular, U in echelon form.

        A pivot is the first non-zero entry of its column, and is swapped into place.
        """

    def null_space[A: _Array](self, a: A, /) -> A:
        """The reduced basis, as rows, of one matrix's null space."""

def blank_bytes(size: int, /) -> tuple[bytes, Bytes]:
    """New bytes, and an array through which the caller fills all of them before sharing them."""

def condense(data: Any, value: int, /) -> tuple[bytes, int]:
    """Arguments for `zlib.crc32` that give the same result as these, and hold few bytes."""

MAX_SHARDS: int

def shard_symbols(shards: int, /) -> tuple[int, int]:
    """The bytes in a symbol and the field's polynomial, for a code of so many shards."""

def encode_shortcut[F](general: F, /) -> F: ...
def reconstruct_shortcut[F](general: F, /) -> F: ...
def rebuild_shards(
    counts: tuple[int, int],
    known: Sequence[int],
    shards: Bytes | Sequence[Any],
    wanted: Sequence[int],
    out: Bytes,
    /,
) -> None:
    """Write the `wanted` shards of the Cauchy code of (data, parity) shards to rows of `out`.

    `known` names the distinct shards given, of which the lowest `data` are used. `shards` is a 2-D
    array or a list of contiguous buffers. Rows are contiguous, and `out` overlaps no shard.
    """

# A packed GF(2) matrix is a C-contiguous (rows, ceil(columns / 64)) array of words and its number
# of columns. Column j is bit j % 64 of word j // 64; bits past the last column are 0.
def bits_pack(bits: NDArray[Any], /) -> Words | None:
    """Pack 2-D numbers or objects of any strides; None for a rare dtype, -0.0 or what is no bit."""

def bits_pack_lists(rows: tuple[object, ...], columns: int, /) -> Words | None:
    """None unless each row is a list or tuple of `columns` of Python's own zeros and ones."""

def bits_mark(target: Words, columns: int, in_rows: Integers, in_columns: Integers, /) -> bool:
    """Set these entries, and say whether each was 0 until then."""

def bits_identity(size: int, /) -> Words: ...
def bits_unpack(a: Words, columns: int, /) -> Bytes: ...
def bits_transpose(a: Words, columns: int, /) -> Words: ...
def bits_place(target: Words, start: int, a: Words, columns: int, /) -> None:
    """XOR `a` into `target`, which has as many rows, from column `start` on."""

def bits_slice(a: Words, columns: int, start: int, count: int, /) -> Words: ...
def bits_select(a: Words, columns: int, chosen: Integers, /) -> Words:
    """The `chosen` columns, in any order and with repeats."""

def bits_matmul(a: Words, b: Words, b_columns: int, /) -> Words: ...
def bits_times_vector(a: Words, columns: int, row: Words, /) -> Bytes: ...
def bits_kron(a: Words, columns: int, b: Words, b_columns: int, /) -> Words: ...
def bits_pivots(a: Words, columns: int, /) -> Integers: ...
def bits_row_reduce(a: Words, columns: int, /) -> Words: ...
def bits_inverse(a: Words, columns: int, /) -> Words: ...
def bits_solve(a: Words, columns: int, b: Words, b_columns: int, /) -> Words: ...
def bits_null_space(a: Words, columns: int, /) -> Words: ...

class PackedBits:
    """The storage of its direct subclass, `BitMatrix`."""

    def _hold(self, words: Words, columns: int, /) -> None:
        """Keep `words`, which nothing may write to afterwards."""

    def __iter__(self) -> Iterator[Bytes]: ...
    @property
    def _words(self) -> Words: ...
    @property
    def _columns(self) -> int: ...
    @property
    def shape(self) -> tuple[int, int]: ...

@final
class RowSpace:
    """A growing subspace of packed rows. The caller lets in one thread at a time."""

    def __init__(self, columns: int) -> None: ...
    @property
    def rank(self) -> int: ...
    def add(self, row: Words, /) -> bool:
        """`row` is a packed matrix of one row."""

    def contains(self, row: Words, /) -> bool: ...
    def extend(self, rows: Words, /) -> Integers:
        """The indices of the rows that grew the space. Ctrl-C leaves the space as it was."""

    def copy(self) -> RowSpace: ...
    def basis(self) -> Words:
        """In reduced row echelon form."""

def key_of(rng: object, /) -> tuple[int, ...] | None:
    """The key drawn from None, an int below 2**63 or a NumPy generator; None for anything else."""

def sample_equal_collector(types: int, distinct: int, urns: int, batch: Batch, /) -> Integers: ...
def sample_collector(
    probabilities: Floats,
    copies: Integers,
    distinct: int,
    urns: int,
    batch: Batch,
    /,
) -> Integers:
    """The probabilities are positive, ascend and sum to 1."""

def sample_group_collector(
    needs: Integers,
    counts: Integers,
    distinct: int,
    group: int,
    urns: int,
    batch: Batch,
    /,
) -> Integers:
    """Of `counts[i]` types, `needs[i]` copies are wanted. The needs ascend."""

def sample_occupancy(types: int, draws: int, batch: Batch, /) -> Integers: ...
def sample_birthday(types: int, batch: Batch, /) -> Integers: ...
def sample_polya(
    start: Integers, replacement: Integers, steps: int, batch: Batch, /
) -> Integers: ...
def sample_integers(law: str, counts: list[int], real: float, batch: Batch) -> Integers:
    """For tests: below(bound), poisson(real), binomial(trials, real), geometric(real) or
    hypergeometric(good, bad, draws)."""

def sample_reals(law: str, shape: float, batch: Batch) -> Floats:
    """For tests: uniform, exponential, vector exponential, normal, gamma or log gamma."""

# Rank-1 tensor completion. The indices of all modes are numbered in one sequence: coordinates.

@final
class Peeling:
    """An order in which to solve one equation per row of `coordinates`, which it keeps."""

    def __init__(self, coordinates: NDArray[np.uint32], size: int, /) -> None: ...
    def live(self) -> Flags:
        """The coordinates that some row uses."""

    def core_size(self) -> int:
        """How many coordinates are left to dense elimination."""

    def solve_signs(self, values: Floats, /) -> int:
        """How many rows the solution fails. Call it once, before the next four methods."""

    def signs(self) -> tuple[Flags, Integers, Words, Flags, int]:
        """A solution, the rows it fails, 64 null vectors, the free coordinates, eliminations."""

    def is_tied(self) -> bool: ...
    def has_deficient_core(self) -> bool: ...
    def determine(
        self, prime: int, positive: bool, /
    ) -> tuple[Flags, Flags, NDArray[np.uint32] | None, Words, Words]:
        """Live, free, anchor, sign words and residues, as in cpp/tensor/determinacy.hpp."""

    def solve_magnitudes(
        self,
        values: Floats,
        rounding: float,
        tolerance: float,
        max_iterations: int,
        factorise: bool,
        /,
    ) -> tuple[Floats, Integers, Floats, float, int, int, bool]:
        """Mantissas, exponents, drifts, the largest misfit, its row, iterations, converged."""

@final
class Predictor:
    """Factors and null vectors, by coordinate. A drift within `tolerance` may go unreported."""

    def __init__(
        self,
        shape: Sequence[int],
        live: Flags,
        mantissas: Floats,
        exponents: Integers,
        sign_words: Words,
        residues: Words,
        prime: int,
        drifts: Floats,
        tolerance: float,
        /,
    ) -> None: ...
    def dense(self) -> tuple[Floats, float]:
        """All entries, and the largest drift of a determined one."""

    def predict(self, indices: object, /) -> tuple[Floats, float, bool] | None:
        """The entries, their largest drift, and whether all indices were in range.

        None unless `indices` is a plain matrix of native integers, with one column per mode.
        """

def tensor_observe(
    shape: object, indices: object, values: object, /
) -> tuple[tuple[int, ...], NDArray[np.uint32], Floats] | None:
    """The shape, the coordinates and the values, if all are short and clean."""

def tensor_indices(shape: Sequence[int], flags: Flags, /) -> Integers:
    """Those of the flagged entries, in C order."""

def tensor_coordinates(shape: Sequence[int], indices: NDArray[Any], /) -> NDArray[np.uint32] | None:
    """None if an index is out of range."""

def tensor_largest_sum(shape: Sequence[int], live: Flags, terms: Floats, /) -> float: ...
def tensor_balance(
    shape: Sequence[int], live: Flags, zero: Flags, factors: Floats, powers: Integers, /
) -> tuple[Floats, Integers]:
    """Mantissas and exponents of `factors * 2**powers`, with scale shared between the modes."""

def tensor_least_squares(
    coordinates: NDArray[np.uint32],
    size: int,
    targets: Floats,
    weights: Floats | None,
    reduction: float,
    max_iterations: int,
    /,
) -> tuple[Floats, int, bool]: ...

# The inner loops of the squared and Poisson losses, and the subspace walk.

def tensor_newton_step(
    coordinates: NDArray[np.uint32],
    curvatures: Floats,
    scales: Floats,
    descent: Floats,
    damping: float,
    reduction: float,
) -> tuple[Floats, bool]:
    """Solve (A' diag(curvatures) A + damping diag(scales)) x = descent; and is that convex?"""

def tensor_slice_sums(coordinates: NDArray[np.uint32], size: int, terms: Floats, /) -> Floats: ...
def tensor_hashes(coordinates: NDArray[np.uint32], size: int, /) -> Words: ...
def tensor_squared_error(observations: Observations, factors: Floats, /) -> float: ...
def tensor_descend(
    observations: Observations, start: Floats, positive: bool, tolerance: float, limit: int, /
) -> tuple[float, Floats, int, bool, float]:
    """A minimum's squared error, factors, iterations, success and log_ratio."""

def tensor_shrink(
    observations: Observations, signs: Floats, loss: float, positive: bool, /
) -> Floats: ...
def tensor_judge(
    observations: Observations,
    probes: NDArray[np.uint32],
    factors: Floats,
    loss: float,
    shrunken: Floats,
    suspect: float,
    /,
) -> tuple[bool, float | None]:
    """is_swamped and, if it is not, loose_ratio, of cpp/tensor/overshoot.hpp."""

def tensor_match_sums(
    coordinates: NDArray[np.uint32],
    sums: Floats,
    tolerance: float,
    limit: int,
    ask: Callable[[], None] | None,
    vanishing: float,
    patience: int,
    /,
) -> tuple[Floats, Floats, int, bool]:
    """The Poisson fit's logarithms, means, iterations and success; see cpp/tensor/poisson.hpp."""

def fill_by_chain_ladder(totals: Floats) -> bool:
    """In place. False, with nothing changed, if a slice needs the general solver."""

def vote_on_signs(
    coordinates: NDArray[np.uint32],
    size: int,
    evidence: Floats,
    seeds: Integers,
) -> Flags:
    """The coordinates to flip. A row with positive evidence wants an even number of flips."""

def sample_hitting_time(
    shape: Sequence[int], core_limit: int, batch: tuple[Any, ...], null_mask: int = ...
) -> Integers: ...
