"""Builds the summary and the README of an export."""

from collections import Counter
from dataclasses import dataclass, field

from django.db.models import Count, Max
from django.utils import timezone

from annotation.core.counters import (
    ReportCounter,
    ReportCounters,
    format_annotation_counts,
    format_count,
)
from annotation.core.evaluation.bounds import CONFIDENCE_PERCENT, format_bound_percent
from annotation.core.records import Record
from annotation.formats import FORMATS, WRITERS
from annotation.formats.common.token_tags import list_tag_names
from annotation.formats.io.types import Capability
from annotation.models import Project
from annotation.workflow.exporting.parameters import ExportParams
from annotation.workflow.exporting.sidecars import (
    DIFFS_FILE_NAME,
    REVIEW_STATUS_FILE_NAME,
    SidecarWriter,
)

SIGNATURE = "Exported by Spanmill"
DIFF_LABEL = "DIFF"
_STAGE_DESCRIPTIONS = {
    "approved": "Only approved sentences are here, with their spans as approved.",
    "consensus": "Every sentence with answers is here, with the consensus of its workers. No "
    "manager's correction is in these spans, and no bound on their errors is claimed. In JSONL, "
    "`answers` has what each worker gave, and a higher `risk` means likelier wrong.",
    "suggested": "These sentences are not approved: their spans are unchecked suggestions.",
}
_MIXED_STAGE_DESCRIPTION = (
    "Approved sentences are here, with their spans as approved, and among them sentences in which "
    "a person found no entity when screening."
)
_TOKEN_UNIT_DESCRIPTIONS = {"word": "words", "morpheme": "morphemes, by Kiwi", "char": "characters"}


@dataclass
class SplitCounts:
    """Counts of the sentences, entities and relations written to one split."""

    sentence_count: int = 0
    empty_count: int = 0
    entity_counts: Counter[str | None] = field(default_factory=Counter)
    relation_counts: Counter[str | None] = field(default_factory=Counter)

    def add_records(self, records: list[Record]) -> None:
        """Add `records` to the counts."""
        self.sentence_count += len(records)
        self.empty_count += sum(not record.spans for record in records)
        self.entity_counts.update([span.label for record in records for span in record.spans or ()])
        self.relation_counts.update(
            [relation.label for record in records for relation in record.relations or ()]
        )


def count_relations(counts_by_split: dict[str, SplitCounts]) -> int:
    """Return the number of relations in all splits."""
    return sum(counts.relation_counts.total() for counts in counts_by_split.values())


def format_export_summary(
    counts_by_split: dict[str, SplitCounts],
    sidecar_writer: SidecarWriter,
    counters: ReportCounters,
    empty_percent: int,
) -> list[str]:
    """Return the lines of the export job's result message."""
    sentence_count = sum(counts.sentence_count for counts in counts_by_split.values())
    span_count = sum(counts.entity_counts.total() for counts in counts_by_split.values())
    annotation_summary = format_annotation_counts(span_count, count_relations(counts_by_split))
    line = f"Exported {format_count(sentence_count, 'sentence')} with {annotation_summary}"
    if len(counts_by_split) > 1:
        line += ": " + ", ".join(
            f"{counts.sentence_count:,} {name}" for name, counts in counts_by_split.items()
        )
    lines = [f"{line}."]
    if empty_percent:
        lines.append(_format_empty_summary(counts_by_split, sidecar_writer, empty_percent))
    if unreviewed_count := sidecar_writer.review_counts[False]:
        lines.append(f"Approved by sample, unseen by a manager: {unreviewed_count:,}.")
    if sidecar_writer.kept_diff_count:
        lines.append(
            f"Kept DIFFs, listed in {DIFFS_FILE_NAME}: {sidecar_writer.kept_diff_count:,}."
        )
    return [*lines, *counters.format_lines()]


def render_front_matter(
    project: Project, params: ExportParams, counts_by_split: dict[str, SplitCounts]
) -> str:
    """Return the metadata that the format requires at the top of the README, or "" if none."""
    writer = WRITERS[params.format]
    if not writer.build_front_matter:
        return ""
    nonempty_files = {
        name: name + writer.suffix
        for name, counts in counts_by_split.items()
        if counts.sentence_count
    }
    tag_names = list_tag_names(_list_export_labels(project, params), params.tag_style)
    return writer.build_front_matter(nonempty_files, tag_names)


def render_readme(
    project: Project,
    release_number: int,
    params: ExportParams,
    counts_by_file: dict[str, SplitCounts],
    sidecar_writer: SidecarWriter,
    counters: ReportCounters,
    checksums: dict[str, str],
) -> str:
    """Return the README of an export as Markdown."""
    writer = WRITERS[params.format]
    paragraphs = [
        f"{SIGNATURE} on {timezone.now():%Y-%m-%d}, as release {release_number}. "
        f"Language: {project.language}. "
        + (
            _MIXED_STAGE_DESCRIPTION
            if sidecar_writer.screened_count
            else _STAGE_DESCRIPTIONS[params.stage]
        ),
        f"{_escape_cell(FORMATS[params.format].title)}, in UTF-8. {writer.description}",
    ]
    if writer.is_tokenized:
        paragraphs.append(
            f"Tokens are {_TOKEN_UNIT_DESCRIPTIONS[params.token_unit]}. "
            "They do not depend on the labels, "
            "and are cut further only where a span ends inside one. "
            f"Tags are {params.tag_scheme.upper()}."
        )
    if Capability.RELATIONS not in writer.capabilities and (
        omitted_count := counters[ReportCounter.RELATIONS_NOT_HELD]
    ):
        paragraphs.append(f"This format leaves relations out: {omitted_count:,} are not here.")
    if params.is_split:
        paragraphs.append(
            f"The split aims at {params.split}. A document stays in the split that it was "
            "first exported to, and no text is in two splits."
        )
    file_counts = counts_by_file.values()
    count_rows = [("Sentences", [counts.sentence_count for counts in file_counts])]
    if empty_percent := params.empty_percent:
        paragraphs.append(_format_empty_summary(counts_by_file, sidecar_writer, empty_percent))
        count_rows.append(("Without an entity", [counts.empty_count for counts in file_counts]))
    count_rows += [
        (name, [counts.entity_counts[name] for counts in file_counts])
        for name in _list_export_labels(project, params)
    ]
    if any(counts.entity_counts[None] for counts in file_counts):
        count_rows.append(
            ("DIFF, without a label", [counts.entity_counts[None] for counts in file_counts])
        )
    sections = [
        f"# {project.name}",
        *paragraphs,
        "## Counts",
        _format_count_table("", counts_by_file, count_rows),
        *(
            [_format_relation_counts(project, counts_by_file)]
            if count_relations(counts_by_file)
            else []
        ),
        *(_format_review_section(project, sidecar_writer) if sidecar_writer.review_counts else []),
        *(
            _format_kept_diffs_section(sidecar_writer, params.kept_diff_mode)
            if sidecar_writer.kept_diff_count
            else []
        ),
        f"## Scheme: {project.scheme.name}",
        _format_table(
            ["Label", "Meaning"],
            [[label.name, label.description] for label in project.scheme.labels],
        ),
        *([_format_relation_types(project)] if count_relations(counts_by_file) else []),
        "## Left out",
        "\n".join(f"- {line}" for line in counters.format_lines())
        or "No sentence or span was left out.",
    ]
    if checksums:
        sections += [
            "## SHA-256",
            "\n".join(f"    {checksum}  {name}" for name, checksum in checksums.items()),
        ]
    return "\n\n".join(sections) + "\n"


def _format_count_table(
    heading: str, counts_by_file: dict[str, SplitCounts], count_rows: list[tuple[str, list[int]]]
) -> str:
    rows = [[name, *(f"{count:,}" for count in [*row, sum(row)])] for name, row in count_rows]
    return _format_table([heading, *counts_by_file, "All"], rows)


def _format_relation_counts(project: Project, counts_by_file: dict[str, SplitCounts]) -> str:
    exported_types = (name for counts in counts_by_file.values() for name in counts.relation_counts)
    count_rows = [
        (
            name or "DIFF, without a type",
            [counts.relation_counts[name] for counts in counts_by_file.values()],
        )
        for name in dict.fromkeys([*project.scheme.relation_names, *exported_types])
    ]
    return _format_count_table("Relations", counts_by_file, count_rows)


def _format_relation_types(project: Project) -> str:
    rows = [
        [
            relation_type.name,
            ", ".join(relation_type.heads) or "any",
            ", ".join(relation_type.tails) or "any",
            relation_type.description,
        ]
        for relation_type in project.scheme.relations
    ]
    return _format_table(["Relation", "Head", "Tail", "Meaning"], rows)


def _list_export_labels(project: Project, params: ExportParams) -> list[str]:
    """Return the scheme's label names, plus DIFF_LABEL if kept DIFFs are exported as one."""
    return [
        *project.scheme.label_names,
        *([DIFF_LABEL] if params.kept_diff_mode == "label" else []),
    ]


def _format_empty_summary(
    counts_by_split: dict[str, SplitCounts], sidecar_writer: SidecarWriter, requested_percent: int
) -> str:
    empty_count = sum(counts.empty_count for counts in counts_by_split.values())
    empty_fraction = empty_count / sum(counts.sentence_count for counts in counts_by_split.values())
    return (
        f"Without an entity: {empty_count:,}, or {empty_fraction:.1%} "
        f"({requested_percent}% was asked for). Approved so: "
        f"{empty_count - sidecar_writer.screened_count:,}. "
        f"Mixed in from screening: {sidecar_writer.screened_count:,}."
    )


def _format_review_section(project: Project, sidecar_writer: SidecarWriter) -> list[str]:
    review_counts = sidecar_writer.review_counts
    rows = [
        ["yes", "A manager saw it", f"{review_counts[True]:,}"],
        ["no", "Approved with its batch, on the strength of a sample", f"{review_counts[False]:,}"],
        ["loaded", "Loaded as approved; no bound speaks for it", f"{review_counts[None]:,}"],
    ]
    if sidecar_writer.screened_count:
        description = "One person screened it as empty; no bound speaks for it"
        rows.append(["screened", description, f"{sidecar_writer.screened_count:,}"])
    return [
        "## What managers saw",
        f"`{REVIEW_STATUS_FILE_NAME}` has a row for each sentence, "
        "with its position in its file, counted from 1.",
        _format_table(["seen", "Meaning", "Sentences"], rows),
        *(_format_error_bound(project) if review_counts[False] else []),
    ]


def _format_error_bound(project: Project) -> list[str]:
    aggregates = project.batches.filter(error_bound__gt=0).aggregate(
        count=Count("pk"), max_bound=Max("error_bound")
    )
    return [
        "In each batch that was approved by sample, a manager checked the risky sentences and one "
        f"random sample of the rest. That gives an exact {CONFIDENCE_PERCENT}% "
        "upper bound on the share of "
        "the batch's sentences that still hold an error. "
        "The highest bound of any batch is "
        f"**{format_bound_percent(aggregates['max_bound'] or 0)}**; "
        f"batches with a bound above zero: {aggregates['count']:,}.",
        "Each bound is of one whole batch, not of a file, and counts sentences, not spans. It may "
        f"be too low for up to {100 - CONFIDENCE_PERCENT} in 100 of the batches that were "
        "sampled, and "
        "for more of those that were approved if managers sent back the ones that looked bad. It "
        "takes what a manager checked as right, so it leaves out the managers' own mistakes.",
    ]


def _format_kept_diffs_section(sidecar_writer: SidecarWriter, diff_mode: str) -> list[str]:
    count_text = format_count(sidecar_writer.kept_diff_count, "hard case")
    text = (
        f"`{DIFFS_FILE_NAME}` lists {count_text} that managers chose to leave "
        "unsettled, with reasons and comments."
    )
    if diff_mode == "label":
        text += f" In the corpus they have the label {DIFF_LABEL}."
    return ["## Kept DIFFs", text]


def _format_table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(map(_escape_cell, row))} |"
        for row in [header, ["---"] * len(header), *rows]
    )


def _escape_cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("<", r"\<")
