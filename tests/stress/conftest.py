import pytest
from threadpoolctl import ThreadpoolController


@pytest.fixture(scope="module", autouse=True)
def _one_blas_thread():
    """Idle BLAS threads spin, which would count against the limits on processor time."""
    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own)

    with ThreadpoolController().limit(limits=1):
        yield


@pytest.fixture(autouse=True)
def _contained(threads, tmp_path, monkeypatch):
    threads(2)
    monkeypatch.chdir(tmp_path)
