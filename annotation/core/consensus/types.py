"""The input and result types of the consensus."""

from collections.abc import Sequence
from typing import NamedTuple

from annotation.core.spans import Span

# A manager must review a sentence with at least this risk.
RISK_THRESHOLD = 0.3


class Case(NamedTuple):
    """A sentence and its `(worker id, spans)` answers: at least one, and one per worker.

    `truth` holds the gold spans, or those that a manager reviewed and approved. It supervises the
    worker model.
    """

    text: str
    answers: Sequence[tuple[int, Sequence[Span]]]
    document: str | None = None
    truth: Sequence[Span] | None = None


class ConsensusResult(NamedTuple):
    """The consensus spans, their risk of error, and the reasons for that risk.

    `unsure` is true if another answer should be requested.
    """

    spans: list[Span]
    risk: float
    reasons: list[str]
    unsure: bool
