"""Instruction sets, threads, fork, Ctrl-C and memory."""

import itertools
import json
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fewbits
from fewbits import _core
from fewbits.erasure import ReedSolomon
from fewbits.gf2 import BitMatrix, RowSpace
from kernels.cases import binary, prime, seeded

VARIABLES = ("FEWBITS_SIMD", "FEWBITS_NUM_THREADS", "OMP_NUM_THREADS")
PRINT_BUILD_INFO = "import fewbits, json; print(json.dumps(fewbits.build_info()))"

# Unlike getrusage, these figures do not inherit the parent's peak.
READ_MEMORY = """
def memory(key):
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith(key))
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process interfaces")


def start_python(script, **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    environment = {**inherited, "OPENBLAS_NUM_THREADS": "1", **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def printed_by(script, **variables):
    process = start_python(script, **variables)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


class TestSettings:
    def test_build_info(self, tier, threads):
        threads(3)
        info = fewbits.build_info()
        assert (info["simd"], info["threads"]) == (tier, 3)
        assert info["version"] == fewbits.__version__
        assert info["available_simd"][0] == "portable"

    def test_set_num_threads(self, threads, monkeypatch):
        fewbits.set_num_threads(5)
        for bad, error in [
            (0, ValueError),
            (1025, ValueError),
            (1.5, ValueError),
            ("2", TypeError),
        ]:
            with pytest.raises(error, match="n must"):
                fewbits.set_num_threads(bad)
        assert fewbits.build_info()["threads"] == 5
        monkeypatch.setenv("FEWBITS_NUM_THREADS", "7")
        fewbits.set_num_threads(None)
        assert fewbits.build_info()["threads"] == 7

    def test_a_tier_that_the_processor_lacks_is_refused(self):
        for name in {"avx2", "avx512", "neon", "sse"} - set(_core.available_simd()):
            with pytest.raises(ValueError, match=name):
                _core.set_simd(name)


@pytest.mark.spawns
class TestEnvironment:
    @pytest.mark.parametrize("name", _core.available_simd())
    def test_fewbits_simd_chooses_a_tier(self, name):
        assert printed_by(PRINT_BUILD_INFO, FEWBITS_SIMD=name)["simd"] == name

    @pytest.mark.parametrize("variables", [{}, {"FEWBITS_SIMD": "AVX512"}])
    def test_the_best_tier_under_the_cap_is_used(self, variables):
        assert printed_by(PRINT_BUILD_INFO, **variables)["simd"] == _core.available_simd()[-1]

    @pytest.mark.parametrize(
        ("variables", "expected"),
        [
            ({"FEWBITS_NUM_THREADS": "5", "OMP_NUM_THREADS": "7"}, 5),
            ({"OMP_NUM_THREADS": "7,2"}, 7),
        ],
    )
    def test_thread_variables(self, variables, expected):
        assert printed_by(PRINT_BUILD_INFO, **variables)["threads"] == expected

    @linux_only
    def test_threads_default_to_the_affinity(self):
        pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        assert printed_by(pin + PRINT_BUILD_INFO, OMP_NUM_THREADS="junk")["threads"] == 1

    @pytest.mark.parametrize("name", ["FEWBITS_SIMD", "FEWBITS_NUM_THREADS"])
    def test_a_bad_value_is_named(self, name):
        assert f"ValueError: {name} must" in start_python(PRINT_BUILD_INFO, **{name: "x"}).stderr

    def test_dense_work_does_not_import_scipy(self):
        script = """
            import json, sys
            from fewbits import erasure, gf2
            gf2.BitMatrix([[1, 0]]).rank()
            erasure.ReedSolomon(1, 1).encode([b"a"])
            print(json.dumps("scipy" in sys.modules))
        """
        assert printed_by(script) is False


def gf2_job():
    a = BitMatrix.random((3001, 3100), rng=0)
    return lambda: [(a @ a.T).to_packed(), a.row_reduce().to_packed(), RowSpace(3100).extend(a)]


def erasure_job():
    code = ReedSolomon(20, 10)
    shards = seeded().integers(256, size=(20, 600_001), dtype=np.uint8)
    return lambda: [code.encode(shards), code.reconstruct(dict(enumerate(shards, 7)))]


def field_job(case, n):
    rng, core = seeded(case), case.core
    a, stack = case.random(rng, (n, n + 9)), case.random(rng, (2001, 9, 9))
    x = case.random(rng, 500_003, low=1)
    return lambda: [
        core.matmul(a, a.T),
        core.row_reduce(a, n + 9),
        core.determinant(stack),
        core.multiply(x, x),
        core.reciprocal(x),
        core.product(x[None, :, None]),
    ]


JOBS = {
    "GF(2)": gf2_job,
    "erasure": erasure_job,
    "GF(2^8)": lambda: field_job(binary(0x11D), 701),
    "GF(2^32)": lambda: field_job(binary(0x100008299), 161),
    "GF(65521)": lambda: field_job(prime(65521), 501),
    "GF(2^61 - 1)": lambda: field_job(prime(2**61 - 1), 301),
}


def same_arrays(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


class TestThreads:
    @pytest.mark.parametrize("name", JOBS)
    def test_results_do_not_depend_on_the_thread_count(self, name, tier, threads):
        job = JOBS[name]()
        threads(1)
        expected = job()
        for count in (2, 3):
            threads(count)
            assert same_arrays(job(), expected), count

    @pytest.mark.parametrize("name", JOBS)
    def test_eight_python_threads_at_once(self, name, threads):
        threads(2)
        job = JOBS[name]()
        with ThreadPoolExecutor(8) as pool:
            futures = [pool.submit(job) for _ in range(8)]
        expected = job()
        assert all(same_arrays(future.result(), expected) for future in futures)

    @pytest.mark.spawns
    def test_calls_work_after_fork(self):
        script = """
            import os, signal
            from fewbits.gf2 import BitMatrix
            a = BitMatrix.random((4000, 4000), rng=0)
            expected = a @ a
            if (child := os.fork()) == 0:
                signal.alarm(120)
                os._exit(0 if a @ a == expected else 1)
            assert a @ a == expected
            print(os.waitpid(child, 0)[1])
        """
        assert printed_by(script, FEWBITS_NUM_THREADS="2") == 0


def assert_interrupted(function, *arguments):
    """Ctrl-C comes from a timer while `function` runs, and must end it before it has a result."""
    results = []
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            # No bytecode runs between the core's return and the append, so a core that finished
            # first and left the signal to Python is told apart from one that stopped.
            results.extend(itertools.starmap(function, [arguments]))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert not results


@pytest.mark.parametrize("count", [1, 2])
class TestCtrlC:
    @pytest.fixture(autouse=True)
    def _slowly(self, threads, count):
        """On the portable tier, inputs of modest size take many seconds."""
        before = _core.get_simd()
        _core.set_simd("portable")
        threads(count)
        yield
        _core.set_simd(before)

    def test_field_matrices(self):
        case = prime(2**64 - 59)
        a = case.random(seeded(), (2500, 2500))
        assert_interrupted(case.core.matmul, a, a)
        assert_interrupted(case.core.rank, a)
        assert np.array_equal(a, case.random(seeded(), (2500, 2500)))
        assert case.core.rank(a[:9]) == 9

    def test_a_stack_of_small_matrices(self):
        case = prime(2**64 - 59)
        stack = np.broadcast_to(case.random(seeded(), (16, 16)), (10**6, 16, 16))
        assert_interrupted(case.core.determinant, stack)

    def test_powers(self):
        case = binary(0x10000000247F43CB7)
        exponent = np.array(2**64 - 3, np.uint64)
        assert_interrupted(case.core.power, case.random(seeded(), 1 << 22), exponent)

    def test_packed_matrices(self):
        n = 1 << 15
        words = seeded().integers(2**64, size=(n, n // 64), dtype=np.uint64)
        assert_interrupted(_core.bits_matmul, words, words, n)
        assert_interrupted(_core.bits_row_reduce, words, n)

    def test_a_row_space_stays_as_it_was(self):
        a = BitMatrix.random((25_000, 25_000), rng=0)
        space = RowSpace(25_000)
        space.extend(a[:70])
        assert_interrupted(space.extend, a)
        assert space.basis() == a[:70].row_reduce()
        assert space.extend(a[:72]).tolist() == [70, 71]

    def test_shards(self):
        code = ReedSolomon(2000, 2000)
        shards, out = np.ones((2000, 1 << 14), np.uint8), np.zeros((2000, 1 << 14), np.uint8)
        assert_interrupted(code.encode, shards, out)
        parity = code.encode(shards[:, :2])
        assert code.reconstruct(dict(enumerate(parity, 2000)), [0]).tolist() == [[1, 1]]


@linux_only
@pytest.mark.spawns
class TestMemory:
    def test_stays_flat_over_many_objects(self):
        script = """
            import contextlib
            import numpy as np
            from fewbits import GF, _core, erasure, gf2
            F = GF(2**16)
            def cycle():
                a = gf2.BitMatrix.random((130, 130))
                space = gf2.RowSpace(130)
                space.extend(a @ a.row_reduce().T)
                space.add(a[0])
                with contextlib.suppress(np.linalg.LinAlgError):
                    a.inv()
                code = erasure.ReedSolomon(4, 2)
                parity = code.encode(np.ones((4, 999)))
                code.reconstruct(dict(enumerate([bytes(999), bytearray(999), *parity], 2)))
                x = F.Random((20, 20))
                (x @ x * x).row_reduce()
                _core.Field.binary(8, 0x1D)
            for _ in range(300):
                cycle()
            before = memory("VmRSS")
            for _ in range(2000):
                cycle()
            print(memory("VmRSS") - before)
        """
        assert printed_by(READ_MEMORY + textwrap.dedent(script)) < 1 << 20

    @pytest.mark.parametrize("method", ["row_reduce", "null_space"])
    def test_elimination_needs_at_most_three_times_the_matrix(self, method):
        n = 1 << 14
        script = f"""
            from fewbits.gf2 import BitMatrix
            BitMatrix.random((99, 99)).{method}()
            before = memory("VmRSS")
            BitMatrix.random(({n}, {n}), rng=0).{method}()
            print(memory("VmHWM") - before)
        """
        script = READ_MEMORY + textwrap.dedent(script)
        assert n * n // 8 <= printed_by(script, FEWBITS_NUM_THREADS="2") <= 3 * n * n // 8
