"""Console output: tables and progress."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from jaxsat.inference import Posterior


def create_console(quiet: bool) -> Console:
    """Create a console that does not interpret paths or column names as markup.

    Args:
        quiet: Discard all output.

    Returns:
        The console.
    """
    return Console(quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def show_progress(console: Console) -> Iterator[Callable[[str, float], None]]:
    """A context manager that shows a progress bar in a terminal or a notebook, and plain lines in a log.

    Args:
        console: Where to print.

    Yields:
        A callback that takes the name of a stage and its completed fraction.
    """
    if not (console.is_terminal or console.is_jupyter):
        yield lambda stage, fraction: console.print(stage)
        return
    with Progress(BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}"), console=console) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=min(fraction, 0.99))
        bar.update(task, completed=1)


def create_table(name_heading: str, *headings: str) -> Table:
    """Create an empty table with one column of names and right-aligned columns of numbers.

    Args:
        name_heading: The heading of the first column.
        *headings: The headings of the others.

    Returns:
        The table.
    """
    return Table(name_heading, *(Column(heading, justify="right") for heading in headings), box=box.SIMPLE_HEAD)


def create_parameter_table(posterior: Posterior, truth: Mapping[str, float] | None) -> Table:
    table = create_table("parameter", "mean", "sd", "median", "ESS", "r_hat", *(("truth", "pull") if truth else ()))
    for name, row in posterior.summary()["parameters"].items():
        cells = [
            f"{row['mean']:.4f}",
            f"{row['sd']:.4f}",
            f"{row['q50']:.4f}",
            f"{row['ess']:.0f}",
            f"{row['r_hat']:.3f}",
        ]
        if truth and name in truth:
            cells += [f"{truth[name]:.4f}", f"{(row['mean'] - truth[name]) / row['sd']:+.1f}"]
        table.add_row(name, *cells)
    return table
