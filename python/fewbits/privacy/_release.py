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
    limit, is_labelled = EXACT_INTEGERS * sensitivity, has_labels(values)
    if is_labelled:
        axes = [_public_axis(labels, "labels", values)]
        if columns is not None or getattr(values, "ndim", 1) == 2:
            axes.append(_public_axis(columns, "columns", values))
        reals = read_labelled(values, axes, "values", limit)
    elif labels is None and columns is None:
        reals = read_plain(values, "values", limit)
    else:
        raise TypeError(
            "values must be a pandas object or a mapping to be read by labels= or columns=, "
            f"got {type(values).__name__}"
        )
    scale = scale_for(sensitivity, multiplier, root_above(reals.size))
    noisy = _native.release(reals, scale, byte_source(insecure_rng))
    if is_labelled:
        return labelled_like(values, noisy, axes)
    return noisy if noisy.ndim else float(noisy)


def discrete_gaussian(size: Size = None, *, insecure_rng: Rng = None) -> Any:
    """Exact draws of the integer k with weight exp(-k^2 / (2 SIGMA^2)), where SIGMA is 2^32."""
    draws = draw(as_size(size), byte_source(insecure_rng))
    return int(draws) if size is None else draws


def _public_axis(given: Iterable[Hashable] | None, name: str, values: object) -> Labels | str:
    return name if given is None else Labels(given, name, values)
