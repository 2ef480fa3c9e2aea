"""The core's samplers through the runner, on parameters that no model has checked."""

from fewbits import _core
from fewbits._simulation import simulate


def occupancy(types, draws, size, **options):
    return simulate(_core.sample_occupancy, (types, draws), size, **options)


def birthday(types, size, **options):
    return simulate(_core.sample_birthday, (types,), size, **options)


def polya(start, replacement, steps, size, **options):
    parameters = start, replacement, steps
    return simulate(_core.sample_polya, parameters, size, row_shape=start.shape, **options)
