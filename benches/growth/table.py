"""The results in words, and as the rows of a Markdown table."""

from growth.measure import Result

HEADER = [
    "| System | Cases | With other forms | Worst time | Worst memory | Costliest form |",
    "|---|---|---|---|---|---|",
]


def row(system: str, results: list[Result]) -> str:
    """Growth is over what the job needs, and a form's cost over that of converting it by hand."""
    in_forms = [result for result in results if result.form != "array"]
    cells = [
        system,
        str(len(results) - len(in_forms)),
        str(len(results)),
        f"{max(result.time_growth for result in results):.1f}x",
        f"{max(result.memory_growth for result in results):.1f}x",
        f"{max(result.form_cost for result in in_forms):.1f}x",
    ]
    return f"| {' | '.join(cells)} |"


def describe(result: Result) -> str:
    times = " to ".join(f"{1000 * seconds:.2f}" for seconds in result.seconds)
    peaks = " to ".join(f"{peak / 2**20:.1f}" for peak in result.peaks)
    return (
        f"{result.name}, {result.form}: {times} ms ({result.time_growth:.1f}x), "
        f"{peaks} MiB ({result.memory_growth:.1f}x), form {result.form_cost:.1f}x"
    )
