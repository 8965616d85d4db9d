"""The contents of a report, independent of the output format."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nnlab.errors import InputError
from nnlab.report.comparison import ComparisonGroup, group_entries
from nnlab.report.filtering import filter_entries, sort_rows
from nnlab.report.network_selection import parse_network_choice, select_network
from nnlab.report.run_entry import RunEntry, RunSources, read_entries


@dataclass
class Report:
    """Runs in their comparison groups.

    Attributes:
        groups: The ranked groups, then at most one group of unranked runs.
        problems: A message for each run or file that could not be read.
    """

    groups: list[ComparisonGroup]
    problems: list[str]

    @property
    def entries(self) -> list[RunEntry]:
        return [row.entry for group in self.groups for row in group.rows]

    @property
    def is_single(self) -> bool:
        """Whether the report describes one run, rather than comparing several."""
        return len(self.entries) == 1 and not self.groups[0].hidden_count

    @contextmanager
    def collect_read_errors(self) -> Iterator[None]:
        """Record an unreadable file in `problems`, and skip only the enclosed block."""
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))


def build_report(
    runs: RunSources,
    by: str | None = None,
    where: str | Iterable[str] = (),
    sort: str | None = None,
    top: int | None = None,
    test: str | os.PathLike[str] | None = None,
    network: str | int | None = None,
) -> Report:
    """Read, filter, rank and sort runs.

    Args:
        runs: A run, a directory of runs, or a list of either.
        by: The metric to rank by. By default, each run's primary metric.
        where: Conditions that every run must meet, such as `gamma>0`.
        sort: A setting or score to order the rows by; descending if it starts with `-`.
        top: The maximum number of rows in each group.
        test: A file of labeled data to score every run on, in place of its test split.
        network: The network whose weights are drawn: `best`, or its number. By default, the median.

    Raises:
        InputError: If no run can be read, or an argument is invalid.
    """
    network_choice = parse_network_choice(network)
    entries, problems = read_entries(runs, None if test is None else Path(test))
    if not entries:
        raise InputError("\n".join(problems) or "No runs were given.")
    conditions = [where] if isinstance(where, str) else list(where)
    groups = group_entries(filter_entries(entries, conditions), by)
    if sort:
        sort_rows(groups, sort)
    if top:
        # Truncate after ranking, so that the intervals are corrected for all the runs compared.
        for group in groups:
            group.hidden_count = max(len(group.rows) - top, 0)
            group.rows = group.rows[:top]
    report = Report(groups, problems)
    for entry in report.entries:
        entry.network_choice = network_choice
        if isinstance(network_choice, int) and entry.run.has_best:
            # This raises if the run has no such network.
            select_network(entry.trained, network_choice)
    return report
