"""CSV output, and escaping against spreadsheet formula injection."""

import csv
import re
from collections.abc import Iterable
from io import StringIO

# A cell also starts after a semicolon, the delimiter in many spreadsheet locales.
_CELL_START, _FORMULA_LOOKAHEAD = r"(?:^|(?<=;))", r"""(?='*[ "]*[=+\-@\t\r\n])"""
_FORMULA_PATTERN = re.compile(_CELL_START + _FORMULA_LOOKAHEAD)
_ESCAPED_FORMULA_PATTERN = re.compile(f"{_CELL_START}'{_FORMULA_LOOKAHEAD}")


def escape_formulas(cell: str) -> str:
    """Insert an apostrophe before each part of `cell` that a spreadsheet would evaluate."""
    return _FORMULA_PATTERN.sub("'", cell)


def format_csv(rows: Iterable[Iterable[object]], line_terminator: str = "\n") -> str:
    """Return `rows` as CSV text. Formulas are not escaped."""
    csv.writer(buffer := StringIO(), lineterminator=line_terminator).writerows(rows)
    return buffer.getvalue()


def unescape_formulas(cell: str) -> str:
    """Remove the apostrophes that `escape_formulas` inserts."""
    return _ESCAPED_FORMULA_PATTERN.sub("", cell) if "'" in cell else cell
