"""The Gaussian mechanism on real values, and its noise alone."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from fewbits._core import privacy as _native
from fewbits._secure import byte_source
from fewbits._seeding import Rng
from fewbits._validation import Size, as_positive, as_size
from fewbits.privacy._calibration import noise_multiplier
from fewbits.privacy._grid import draw, root_above, scale_for
from fewbits.privacy._input import EXACT_INTEGERS
from fewbits.privacy._labels import Labels, has_labels, labelled_like, read_labelled, read_plain


def gaussian_release(
    values: ArrayLike | Mapping[Any, float],
    sensitivity: float,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    labels: Iterable[Hashable] | None = None,
    columns: Iterable[Hashable] | None = None,
    insecure_rng: Rng = None,
) -> Any:
    """`values` plus Gaussian noise, private even against a reader of the floats' last bits.

    `sensitivity` is the most that one person can move `values`, in L2 norm over all of them. The
    budget is `epsilon` and `delta`, or `rho`. A number gives a float, and a list an array.
    `insecure_rng` makes the noise repeatable, and voids the guarantee.

    A Series or a mapping needs `labels`, and a DataFrame `columns` too: all that could occur, fixed
    without looking at the data. The result has just those, in that order; an absent one counts 0.
    """
    sensitivity = as_positive(sensitivity, "sensitivity")
    multiplier = noise_multiplier(epsilon, delta, rho=rho)
    axes = _public_axes(values, labels, columns)
    if has_labels(values):
        reals = read_labelled(values, axes, "values", EXACT_INTEGERS * sensitivity)
    else:
        reals = read_plain(values, "values", EXACT_INTEGERS * sensitivity)
    scale = scale_for(sensitivity, multiplier, root_above(reals.size))
    noisy = _native.release(reals, scale, byte_source(insecure_rng))
    if has_labels(values):
        return labelled_like(values, noisy, axes)
    return noisy if noisy.ndim else float(noisy)


def discrete_gaussian(size: Size = None, *, insecure_rng: Rng = None) -> Any:
    """Exact draws of the integer k with weight exp(-k^2 / (2 SIGMA^2)), where SIGMA is 2^32."""
    draws = draw(as_size(size), byte_source(insecure_rng))
    return int(draws) if size is None else draws


def _public_axes(
    values: object, labels: Iterable[Hashable] | None, columns: Iterable[Hashable] | None
) -> list[Labels | str]:
    if not has_labels(values) and (labels is not None or columns is not None):
        raise TypeError(
            "values must be a pandas object or a mapping to be read by labels= or columns=, "
            f"got {type(values).__name__}"
        )
    axes = {"labels": labels, "columns": columns}
    if columns is None and getattr(values, "ndim", 1) != 2:
        del axes["columns"]
    return [name if given is None else Labels(given, name, values) for name, given in axes.items()]
