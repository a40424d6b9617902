"""Measure the recall of injected errors in the top 10% of the audit's ranking.

    python -m benchmarks.audit --data DIRECTORY [--part first]

DIRECTORY contains keat-ko-en.jsonl, klue-ko.jsonl and gsd-zh-train.jsonl. The audit was tuned on
the first 2,000 sentences of each file and is evaluated on the next 2,000. Each run executes the
`audit` command.
"""

import argparse
import json
import tempfile
from contextlib import closing
from itertools import cycle
from pathlib import Path
from random import Random
from typing import NamedTuple, get_args

import msgspec

from annotation.core.evaluation.span_diff import EditKind
from annotation.core.records import Record
from annotation.core.spans import Span, sort_spans
from annotation.core.text.tokenization import Token, get_default_token_unit, tokenize_text
from benchmarks.support.datasets import read_records
from tests.support.services.programs import Installation

SENTENCE_COUNT, CORRUPTION_RATE, TOP_FRACTION = 2000, 0.05, 0.10
ERROR_KINDS: tuple[EditKind, ...] = get_args(EditKind)
CORPORA = [
    ("keat-ko-en.jsonl", "ko", "ontonotes"),
    ("klue-ko.jsonl", "ko", "klue"),
    ("gsd-zh-train.jsonl", "zh-Hant", "conll"),
]


class InjectedError(NamedTuple):
    """The location and kind of an injected annotation error."""

    sentence_index: int  # Index within the split.
    kind: EditKind


def read_split(path: Path, split: str) -> list[Record]:
    """Read the "first" or "second" block of SENTENCE_COUNT records from `path`."""
    records = read_records(path)
    start = 0 if split == "first" else SENTENCE_COUNT
    return [
        Record(id=index, text=record.text, spans=record.spans)
        for index, record in enumerate(records[start : start + SENTENCE_COUNT])
    ]


def inject_errors(
    gold: list[Record], language: str, seed: int
) -> tuple[list[Record], list[InjectedError]]:
    """Return a corrupted copy of `gold` and the injected errors.

    A spurious span can be added to any sentence. Its label follows the corpus label distribution.
    """
    random, unit = Random(seed), get_default_token_unit(language)
    spans = [list(record.spans or ()) for record in gold]
    target_spans = [
        (index, span) for index, sentence_spans in enumerate(spans) for span in sentence_spans
    ]
    labels = [span.label for _, span in target_spans]
    required_count = round(CORRUPTION_RATE * len(target_spans))
    random.shuffle(target_spans)
    errors: list[InjectedError] = []
    kinds = cycle(ERROR_KINDS)
    kind = next(kinds)
    while len(errors) < required_count:
        index, old_span = (
            (random.randrange(len(gold)), None) if kind == "spurious" else target_spans.pop()
        )
        other_spans = [span for span in spans[index] if span != old_span]
        tokens = tokenize_text(gold[index].text, unit)
        if old_span is None:
            candidate_offsets = [
                (first_token[0], last_token[1])
                for first_token, last_token in _list_token_ranges(tokens)
            ]
            candidates = [Span(*offsets, random.choice(labels)) for offsets in candidate_offsets]
        elif kind == "label":
            candidates = [
                Span(*old_span.offsets, label) for label in labels if label != old_span.label
            ]
        else:
            candidates = _list_shifted_spans(old_span, tokens)
        blocking_spans = {*other_spans, *(gold[index].spans or ())} - {old_span}
        candidates = [
            candidate
            for candidate in candidates
            if not any(map(candidate.overlaps, blocking_spans))
        ]
        if kind == "missing" or candidates:
            new_spans = [] if kind == "missing" else [random.choice(candidates)]
            spans[index] = sort_spans([*other_spans, *new_spans])
            errors.append(InjectedError(index, kind))
            kind = next(kinds)
    corrupted_records = [
        msgspec.structs.replace(record, spans=sentence_spans)
        for record, sentence_spans in zip(gold, spans, strict=True)
    ]
    return corrupted_records, errors


def _list_token_ranges(tokens: list[Token]) -> list[tuple[Token, Token]]:
    """Return the first and last token of each sequence of one to three tokens."""
    return [pair for distance in range(3) for pair in zip(tokens, tokens[distance:], strict=False)]


def _list_shifted_spans(span: Span, tokens: list[Token]) -> list[Span]:
    """Return the variants of `span` with one boundary shifted by one token."""

    def list_adjacent_offsets(boundary: int, offsets: list[int]) -> list[int]:
        lower_offsets = [offset for offset in offsets if offset < boundary]
        higher_offsets = [offset for offset in offsets if offset > boundary]
        return lower_offsets[-1:] + higher_offsets[:1]

    candidate_offsets = [
        (start, span.end)
        for start in list_adjacent_offsets(span.start, [token[0] for token in tokens])
    ]
    candidate_offsets += [
        (span.start, end) for end in list_adjacent_offsets(span.end, [token[1] for token in tokens])
    ]
    return [Span(start, end, span.label) for start, end in candidate_offsets if start < end]


def run_audit(records: list[Record], language: str, scheme: str) -> list[int]:
    """Audit `records` and return the sentence indexes of the findings, most likely first."""
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(Installation(Path(directory))) as spanmill,
    ):
        (spanmill.directory / "in.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))
        spanmill.run("create", "p", "--language", language, "--scheme", scheme, "--model", "none")
        spanmill.run("load", "p", "in.jsonl", "--as", "approved")
        program = spanmill.start("audit", "p")
        if program.process.wait():
            raise RuntimeError(program.output)
        spanmill.programs.clear()
        output = spanmill.run_python(
            "from annotation.workflow.second_pass.audit_findings import list_open_findings;"
            "findings = list_open_findings(Project.objects.get());"
            "print([int(finding.sentence.key) for finding in findings])"
        )
    return list(json.loads(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--part", choices=["first", "second"], default="second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="FILE", help="prefix of a corpus file name")
    options = parser.parse_args()
    corpora = [corpus for corpus in CORPORA if corpus[0].startswith(options.only)]
    print(f"| Data | Corrupted | In the top tenth | {' | '.join(ERROR_KINDS)} |\n{'|---' * 7}|")
    for name, language, scheme in corpora:
        gold = read_split(options.data / name, options.part)
        records, errors = inject_errors(gold, language, options.seed)
        top_indexes = set(run_audit(records, language, scheme)[: int(TOP_FRACTION * len(records))])
        groups = [
            errors,
            *([error for error in errors if error.kind == kind] for kind in ERROR_KINDS),
        ]
        recalls = (
            sum(error.sentence_index in top_indexes for error in group) / len(group)
            for group in groups
        )
        print(
            f"| {name} | {len(errors)} | {' | '.join(f'{recall:.1%}' for recall in recalls)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
