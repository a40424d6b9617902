"""Exact work counts per member, for payment.

A sentence counts once per worker and pass, however often it was answered, on the date of the first
answer. The counts of consecutive periods therefore sum to the total.
"""

import csv
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from io import StringIO

from annotation.core.csv_escaping import escape_formulas
from annotation.core.errors import InputError
from annotation.models import Project
from annotation.models.queries.payroll import SCREENED, fetch_work_totals

MEDIA_TYPE = "text/csv; charset=utf-8"
OUTCOMES = ("accepted", "waiting", "sent_back_or_withdrawn", "excluded", "gold_failed")
_MEMBER_COLUMNS = ("member_id", "name", "prolific_id", "group")
COLUMNS = (*_MEMBER_COLUMNS, "answered", *OUTCOMES, "active_seconds", "screened")


@dataclass
class _WorkTotals:
    outcome_counts: dict[str, int]
    seconds: float = 0
    screened_count: int = 0


def build_payroll_csv(
    project: Project, since: date | None = None, until: date | None = None
) -> bytes:
    """Return CSV with a row for each member who worked from `since` to `until`.

    Both dates are inclusive and in UTC. Raise InputError if `since` is after `until`.
    """
    buffer = StringIO()
    writer = csv.writer(buffer)
    writer.writerow(COLUMNS)
    totals_by_member = _aggregate_work(project, since or date.min, until or date.max)
    members = project.members.order_by("name", "pk")
    for pk, *names in members.values_list("pk", "name", "user__prolific_id", "group__name"):
        if totals := totals_by_member.get(pk):
            name_cells = [escape_formulas(name or "") for name in names]
            counts, seconds = totals.outcome_counts.values(), f"{totals.seconds:.1f}"
            writer.writerow([pk, *name_cells, sum(counts), *counts, seconds, totals.screened_count])
    return buffer.getvalue().encode("utf-8-sig")  # Without the BOM, Excel guesses the encoding.


def format_payroll_filename(
    project: Project, since: date | None = None, until: date | None = None
) -> str:
    """Return the download filename for the period from `since` to `until`."""
    period = (f"-from-{since}" if since else "") + (f"-to-{until}" if until else "")
    return f"{project}-pay{period}.csv"


def _aggregate_work(project: Project, since: date, until: date) -> dict[int, _WorkTotals]:
    if since > until:
        raise InputError(f"Invalid period: the start date {since} is after the end date {until}.")
    start, end = datetime.combine(since, time.min, UTC), datetime.combine(until, time.max, UTC)
    totals_by_member: defaultdict[int, _WorkTotals] = defaultdict(
        lambda: _WorkTotals(dict.fromkeys(OUTCOMES, 0))
    )
    for worker_id, outcome, count, seconds in fetch_work_totals(project, start, end):
        if outcome == SCREENED:
            totals_by_member[worker_id].screened_count = count
        elif count or seconds:
            totals_by_member[worker_id].outcome_counts[outcome] += count
        if seconds:
            totals_by_member[worker_id].seconds += seconds
    return totals_by_member
