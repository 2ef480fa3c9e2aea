"""Estimate the reserves of two insurance claims triangles.

The triangles are samples of the chainladder package (John Bogaardt and contributors, MPL-2.0,
https://github.com/casact/chainladder-python), and are read from it: pip install chainladder
"""

import sys
from importlib import metadata

import numpy as np

from fewbits import tensor


def load_triangle(name: str) -> np.ndarray:
    """Cumulative claims by year of origin and years since then, with NaN for the future."""
    path = metadata.distribution("chainladder").locate_file(f"chainladder/utils/data/{name}.csv")
    records = np.genfromtxt(str(path), delimiter=",", names=True)
    origins = (records["origin"] - records["origin"].min()).astype(int)
    ages = (records["development"] - records["origin"]).astype(int)
    triangle = np.full((origins.max() + 1, ages.max() + 1), np.nan)
    triangle[origins, ages] = records["values"]
    return triangle


def reserve(triangle: np.ndarray) -> float:
    """The claims still to come: each year's final total less its latest one."""
    filled = tensor.fill(triangle, loss="poisson", cumulative=True)
    latest = triangle[np.arange(len(triangle)), np.isfinite(triangle).sum(axis=1) - 1]
    return float(filled[:, -1].sum() - latest.sum())


if __name__ == "__main__":
    try:
        for name in ("genins", "raa"):
            print(f"{name}: reserve {reserve(load_triangle(name)):,.0f}")
    except metadata.PackageNotFoundError:
        sys.exit("This example reads its data from chainladder: pip install chainladder")
