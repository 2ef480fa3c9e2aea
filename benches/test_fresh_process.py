"""What only a new process can show: the cost of importing, and the peak of memory."""

import json
import subprocess
import sys

import numpy as np
import pytest

import matrix_problems
from fields import BITS, P61, binary, field_id, require_equal
from harness import (
    Contender,
    Target,
    judge_peak,
    on_any_simd,
    peak_bytes,
)
from reference import linalg

FIRST_PRODUCT = """
import fewbits
a = fewbits.GF({order})({matrix})
print((a @ a).tolist())
"""

PEAK_OF_ELIMINATION = """
import sys
import numpy as np
from fewbits.gf2 import BitMatrix

path, columns = sys.argv[1], int(sys.argv[2])
BitMatrix.identity(2).row_reduce()
baseline = resident_bytes("VmRSS")
reduced = BitMatrix.from_packed(np.load(path), columns).row_reduce()
np.save(path, reduced.to_packed())
"""

PEAK_OF_FIELD_ELIMINATION = """
import sys
import numpy as np
import fewbits

path, order, threads = sys.argv[1], *map(int, sys.argv[2:])
fewbits.set_num_threads(threads)
field = fewbits.GF(order)
field.Identity(2).row_reduce()
baseline = resident_bytes("VmRSS")
matrix = np.load(path).view(field)
np.save(path, np.asarray(matrix.row_reduce()))
"""


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("field", [binary(8), binary(64), P61], ids=field_id)
def test_import(gate, field, tmp_path, monkeypatch):
    # An installed package has its bytecode. A source tree may not, so write it first.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    run_python("import fewbits")
    matrix = field.random(np.random.default_rng(0), (4, 4)).tolist()
    expected = linalg.matmul(field.reference, matrix, matrix)
    ours = Contender(
        "fewbits",
        run_python,
        [(FIRST_PRODUCT.format(order=field.order, matrix=matrix),)],
        lambda printed: require_equal(json.loads(printed), expected),
    )
    numpy = Contender(
        "NumPy's import + 20 ms", run_python, [("import numpy",)], check=None, allowance=0.020
    )
    work = f"start Python, import, first {field.label} product"
    gate(work, ours, Target([numpy], on_any_simd(1)), budget=1.5)


def test_memory_of_elimination(gate, tmp_path):
    """The peak counts the matrix itself, the result and the copy that is saved."""
    n = 8192
    problem = matrix_problems.reduction(BITS, n)
    packed, answer = (
        np.packbits(bits, axis=1, bitorder="little")
        for bits in (*problem.inputs[0], problem.answer)
    )
    np.save(path := tmp_path / "matrix.npy", packed)
    peak = peak_bytes(PEAK_OF_ELIMINATION, path, n)
    require_equal(np.load(path), answer)
    judge_peak(gate, problem.work, peak, "3 packed matrices", 3 * packed.nbytes)


SLICED = [(binary(8), 2048), (binary(8), 4096), (binary(16), 3072), (binary(32), 1024)]


@pytest.mark.parametrize(("field", "n"), SLICED, ids=field_id)
def test_memory_of_elimination_by_slices(gate, field, n, tmp_path):
    """The peak counts the matrix itself and the result."""
    problem = matrix_problems.reduction(field, n)
    (matrix,) = problem.inputs[0]
    for threads, label in [(1, "1 thread"), (2, "2 threads")]:
        np.save(path := tmp_path / "matrix.npy", matrix)
        peak = peak_bytes(PEAK_OF_FIELD_ELIMINATION, path, field.order, threads)
        require_equal(np.load(path), problem.answer)
        judge_peak(gate, f"{problem.work}, {label}", peak, "3 matrices", 3 * matrix.nbytes)
