"""The protocol of the interop scripts, which run in environments without Spanmill."""

import json
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Keys: `text` or `tokens` (the unit of the offsets), `spans`, and optionally `relations` and `id`.
Sentence = dict[str, Any]


def run_cases(*readers: Callable[..., list[Sentence]]) -> None:
    """Replace each case in the JSON file `sys.argv[1]` with its sentences or its error."""
    path, readers_by_name = Path(sys.argv[1]), {reader.__name__: reader for reader in readers}
    results: list[list[Sentence] | str] = []
    for reader_name, export_path, labels in json.loads(path.read_text()):
        try:
            results.append(readers_by_name[reader_name](Path(export_path), labels))
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            results.append(repr(error)[:200])
    path.write_text(json.dumps(results))
