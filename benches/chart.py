"""Draws docs/speed.svg, the README's chart, from the tables of docs/speed.md."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"

# The label of a bar, and a pattern for the start of its rows.
BARS = {
    "GF(2) product, elimination: M4RI": r"GF\(2\) BitMatrix .*, n = \d{4,} .*M4RI",
    "GF(2^8), likewise: M4RIE": r"GF\(2\^8\) .*, n = \d{3,} .*M4RIE",
    "Primes of 31 to 64 bits, likewise: FLINT": r"GF\(2\^\d+-\d+\) .*, n = \d{3,} .*FLINT",
    "Erasure codes: ISA-L": r"erasure .*ISA-L",
    "Urn models: NumPy, numba": r"(collector|replacement urn).*(NumPy|numba)",
    "Rank-1 completion: lsqr and Python": r"rank-1 completion.*Python integers",
    "Probe bandits: numba": r"ucb.*numba",
    "Private retrieval: NumPy": r"PIR partition.*NumPy",
    "Optimal factorization: jax-privacy": r"optimize .*jax-privacy",
    "Private counter: jax-privacy": r"Counter\..*jax-privacy",
    "Secure Gaussian noise: OpenDP": r"secure Gaussian.*OpenDP",
    "Goodness of fit: NumPy": r"(encode|tally|test|central test) .*NumPy",
    "Kernel bandits: NumPy": r"kernel bandit.*NumPy DPBE",
    "1-bit completion: myfm, L-BFGS": r"1-bit fit, (fixed ridge.*L-BFGS|.*to myfm's)",
    "Convex 1-bit completion: SCS": r"fit_convex.*SCS",
}


def ratios(page: str, pattern: str) -> list[float]:
    """For each work whose rows match, the lead over its fastest rival."""
    leads: dict[str, list[float]] = {}
    for row in re.finditer(rf"(?m)^\| (?:{pattern}).*", page):
        cells = row[0].split("|")
        leads.setdefault(cells[1], []).append(float(cells[5].split("x")[0].replace(",", "")))
    return [min(each) for each in leads.values()]


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x"


def draw(page: str) -> Figure:
    figure = Figure(figsize=(8, 5), layout="constrained")
    ax = figure.subplots()
    for label, pattern in BARS.items():
        leads = ratios(page, pattern)
        ax.plot(leads, [label] * len(leads), "o-", color="C0", markersize=4)
        span = " to ".join(dict.fromkeys(map(times, (min(leads), max(leads)))))
        ax.text(1.2 * max(leads), label, span, va="center", fontsize="small")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlim=(0.5, 2e4), xlabel="times as fast as the peer; a dot for each gate")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    # Text stays text, and the same tables give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fewbits"}):
        figure = draw((DOCS / "speed.md").read_text(encoding="utf-8"))
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})
