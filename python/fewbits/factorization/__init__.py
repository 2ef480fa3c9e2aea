"""Many counts, or running totals, under differential privacy with the least error."""

from fewbits._pickling import publish
from fewbits.factorization._blt import blt
from fewbits.factorization._counter import Counter
from fewbits.factorization._factorization import Certificate, Factorization, gaussian
from fewbits.factorization._normalized import normalized_root
from fewbits.factorization._optimize import optimize
from fewbits.factorization._prefix import optimal_prefix
from fewbits.factorization._toeplitz import toeplitz_root
from fewbits.factorization._tree import binary_tree
from fewbits.factorization._workloads import marginals, prefix, ranges, sliding_window

__all__ = [
    "Certificate",
    "Counter",
    "Factorization",
    "binary_tree",
    "blt",
    "gaussian",
    "marginals",
    "normalized_root",
    "optimal_prefix",
    "optimize",
    "prefix",
    "ranges",
    "sliding_window",
    "toeplitz_root",
]

publish(__name__)
