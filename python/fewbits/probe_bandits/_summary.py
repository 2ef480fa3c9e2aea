"""What an experiment has shown so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fewbits import _core


class ActionSummary(NamedTuple):
    action: Any
    pulls: int
    mean: float
    """Weighted by the probes' precisions; NaN before the first pull."""
    error: float
    """Its standard error, enlarged while the probes' variances are poorly known; NaN if unknown."""


class ProbeSummary(NamedTuple):
    probe: Any
    pulls: int
    variance: float
    """Pooled within pairs; NaN until a pair is repeated."""
    freedom: int
    """The degrees of freedom of that estimate."""


@dataclass(frozen=True, repr=False)
class Summary:
    """A row for each action and each probe. `pandas.DataFrame` takes either tuple."""

    actions: tuple[ActionSummary, ...]
    probes: tuple[ProbeSummary, ...]

    def __repr__(self) -> str:
        actions = _table(ActionSummary._fields, self.actions)
        return f"{actions}\n\n{_table(ProbeSummary._fields, self.probes)}"


def summarise(
    policy: _core.probe_bandits.Policy, actions: Sequence[Any], probes: Sequence[Any]
) -> Summary:
    action_pulls, means, errors, probe_pulls, variances, freedom = policy.statistics()
    return Summary(
        tuple(map(ActionSummary, actions, action_pulls, means, errors, strict=True)),
        tuple(map(ProbeSummary, probes, probe_pulls, variances, freedom, strict=True)),
    )


def _table(header: tuple[str, ...], rows: Sequence[tuple[Any, ...]]) -> str:
    cells = [header]
    for name, *numbers in rows:
        cells.append((str(name), *(f"{x:.6g}" if type(x) is float else str(x) for x in numbers)))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)])
        for name, *rest in cells
    )
