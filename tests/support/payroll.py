"""Downloads the payroll CSV file."""

import csv
from io import StringIO

from tests.support.factories import make_client

PAYROLL_PATHS = ["/p/news/workers/pay/", "/api/projects/news/pay/"]


def fetch_payroll_rows(project_fixture, path=PAYROLL_PATHS[0], **period):
    """Download the payroll from `path` as a manager, and return its rows as dictionaries."""
    content = make_client(project_fixture.manager).get(path, period).getvalue()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(StringIO(content.decode("utf-8-sig"), newline="")))
