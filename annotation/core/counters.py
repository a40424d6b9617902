"""Counters of everything that a load or export changed, skipped or could not represent."""

from collections import Counter
from enum import Enum

from annotation.core.errors import format_parameter


class ReportCounter(Enum):
    """A counter in a load or export report. The value is its display text.

    The lower-case member names are keys of `Job.result` and of job checkpoints, so they are public
    and must not change.
    """

    ALREADY_KNOWN = "Skipped as duplicates"
    UPDATED = "Known sentences that gained something"
    CONFLICTS = "Conflicts, where what was stored is kept"
    TEXTS_NORMALIZED = "Texts changed to NFC or to plain line ends"
    SPANS_TRIMMED = "Spans trimmed of white space"
    SPANS_WIDENED = "Spans widened to whole characters"
    SPANS_REPEATED = "Repeated spans dropped"
    SPANS_UNOPENED = "Entities that began without a B- tag"
    OFFSETS_MOVED = "Offsets changed from UTF-16 units to code points"
    OFFSETS_DOUBTFUL = "Sentences to check, since doccano may shift the spans after an emoji"
    SPANS_JOINED = "Spans in several parts, taken from the first part to the last"
    SPANS_RELABELLED = "Spans given another label"
    SPANS_DROPPED = "Spans dropped with their label, as asked"
    RELATIONS_REPEATED = "Repeated relations dropped"
    RELATIONS_RELABELLED = "Relations given another type"
    RELATIONS_DROPPED = "Relations dropped with their type, as asked"
    RELATIONS_UNTYPED = "Relations without a type, taken as DIFFs"
    RELATIONS_NOT_ALLOWED = "Relations loaded although their type does not join such labels"
    LINES_MERGED = "Lines merged with an earlier one of the same text"
    OFFSETS_CHOSEN = (
        "Sentences to check, where the closest of several occurrences was taken "
        "(`offsets_chosen` in their meta)"
    )
    TRIPLES_RETYPED = (
        "Triples whose entity keeps the type that another triple gave it "
        "(`retyped_triples` in meta)"
    )
    TRIPLES_UNPLACED = (
        "Triples kept only as `unplaced_triples` in meta, since their spans would cross or coincide"
    )
    OTHER_ANNOTATIONS = "Annotations left out because they are neither entities nor relations"
    LATEST_ANNOTATION = "Tasks whose annotations differ, where the latest is taken"
    PREDICTIONS_ABSENT = "Tasks left untagged, since the file has only their predictions' ids"
    BAD_RECORDS = "Bad records skipped"
    EMPTY_FILES = "Empty files"
    SHEETS_SKIPPED = "Sheets skipped because they have no column of text"
    TITLES_SKIPPED = "Title and header lines skipped"
    TEXT_ELSEWHERE = "Pieces of text left out because they lie outside the text element"
    OTHER_LANGUAGES = "Segments left out because they are in neither language"
    CODES_SKIPPED = "Formatting codes left out"
    COMMENTS_SKIPPED = "Comment lines skipped"
    NO_TRANSLATION = "Sentences loaded alone, because their line of the translation is blank"
    NO_SENTENCE = "Translations left out, because their line of the text is blank"
    BESIDE_UNTRANSLATED = "Pairs added beside the same text without a translation"
    SPANS_IGNORED = "Spans ignored, as asked"
    RELATIONS_IGNORED = "Relations ignored, as asked"
    ANSWERS_LOADED = "Workers' answers added"
    ANSWERS_NOT_LOADED = (
        f"Workers' answers not loaded ({format_parameter('load_as', 'answers')} loads them)"
    )

    TEXT_IN_OTHER_SPLIT = "Sentences left out because their text is in another split"
    UNSETTLED_DIFF = "Sentences left out because of an unsettled DIFF"
    NOT_JUDGED = "Sentences left out because nothing has tagged them yet"
    TOO_FEW_EMPTY = "Too few sentences are confirmed empty for the share asked; missing"
    LEARNED_NOT_TESTED = "Sentences that the test split lacks, since models have learned from them"
    NESTED_SPANS = "Nested spans that the format cannot hold (the outer span is written)"
    RELATIONS_NOT_HELD = "Relations left out because the format cannot hold them"
    RELATIONS_NOT_JUDGED = "Sentences left out because their relations are not judged or settled"
    WITHOUT_RELATION = "Sentences left out because they have no relation"
    SPANS_UNRELATED = "Spans left out because they are in no relation"
    OFFSETS_NOT_HELD = "Sentences whose triples, without offsets, will be read at other occurrences"
    TRANSLATIONS_NOT_HELD = "Translations that the format cannot hold"
    ANSWERS_NOT_HELD = "Workers' answers that the format cannot hold"
    DIFF_REASONS_NOT_HELD = "DIFFs whose reason and label the format cannot hold"
    NAMES_NOT_HELD = "Sentences whose id, document or metadata the format cannot hold"
    LINE_BREAKS_NOT_HELD = "Sentences whose line breaks became spaces"
    WITHOUT_ENTITY = "Sentences left out because they have no entity"
    NOT_EXPRESSIBLE = "Sentences left out because the format cannot hold one of their characters"
    RELATIONS_WITHOUT_END = "Relations left out because one of their spans is gone"


class ReportCounters(Counter[ReportCounter]):
    """The count for each ReportCounter."""

    def format_lines(self) -> list[str]:
        """Return one report line for each nonzero counter."""
        return [
            f"{counter.value}: {self[counter]:,}." for counter in ReportCounter if self[counter]
        ]

    def to_dict(self) -> dict[str, int]:
        """Return the nonzero counts by lower-case counter name."""
        return {counter.name.lower(): self[counter] for counter in ReportCounter if self[counter]}

    @classmethod
    def from_dict(cls, counts: dict[str, int]) -> ReportCounters:
        """Build the counters from the output of `to_dict`."""
        return cls({ReportCounter[name.upper()]: count for name, count in counts.items()})


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized with "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_annotation_counts(span_count: int, relation_count: int) -> str:
    """Format `span_count`, and `relation_count` if it is nonzero."""
    return format_count(span_count, "span") + (
        f" and {format_count(relation_count, 'relation')}" if relation_count else ""
    )
