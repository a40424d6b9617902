"""Reads two line-aligned files: line N of the second translates line N of the first."""

from collections.abc import Iterator
from itertools import zip_longest

from annotation.core.counters import ReportCounter, format_count
from annotation.core.errors import InputError, format_parameter
from annotation.core.normalization import normalize_record
from annotation.core.records import Record, Translation
from annotation.core.text.scripts import has_script_mismatch
from annotation.formats.codecs import text
from annotation.formats.io import json_stream
from annotation.formats.io.errors import LineError, Location
from annotation.formats.io.source import Framing, RawRecord, Source
from annotation.formats.reader import ErrorHandler, add_file_context, raise_record_error

_SAMPLE_LINE_COUNT = 50


def read_parallel_records(
    text_source: Source, translation_source: Source, on_error: ErrorHandler = raise_record_error
) -> Iterator[tuple[Location, Record, RawRecord]]:
    """Yield (line number, record, raw text) for each pair of lines.

    The options of each source give its language. An explicit format skips the check that the file
    is plain text. Raise InputError if a file is in the wrong language or, after the last record, if
    the line counts differ.
    """
    for source in (text_source, translation_source):
        with add_file_context(source):
            _validate_plain_text(source)
    _validate_languages(text_source, translation_source)
    text_source.detected_options["format"] = text.FORMAT.name
    text_source.framing = Framing(suffix=".tsv")

    counters, language = text_source.counters, translation_source.options.language
    text_line_count = translation_line_count = 0  # excluding trailing blank lines
    for line_number, (sentence, translation_text) in enumerate(
        zip_longest(_iter_stripped_lines(text_source), _iter_stripped_lines(translation_source)), 1
    ):
        if translation_text:
            translation_line_count = line_number
        if not sentence:
            counters[ReportCounter.NO_SENTENCE] += bool(translation_text)
            continue
        text_line_count = line_number
        if translation_text is None:
            continue  # keep counting lines for the error below
        counters[ReportCounter.NO_TRANSLATION] += not translation_text
        translation = (
            Translation(language=language, text=translation_text) if translation_text else None
        )
        record = Record(text=sentence, translation=translation)
        raw = [sentence, "\t", translation_text]
        try:
            normalize_record(record, counters)
        except InputError as error:
            on_error(text_source, LineError(line_number, str(error)), raw)
        else:
            yield line_number, record, raw
    if text_line_count != translation_line_count:
        raise InputError(
            f"{text_source.name} has {format_count(text_line_count, 'line')} "
            f"and {translation_source.name} has {translation_line_count:,}, "
            "excluding trailing blank lines. A sentence and its translation must have "
            "the same line number."
        )


def _iter_stripped_lines(source: Source) -> Iterator[str]:
    with add_file_context(source):
        for _, line in source.iter_lines():
            yield line.strip()


def _validate_plain_text(source: Source) -> None:
    if (
        source.sample_lines
        and not source.options.format
        and (json_stream.is_json(source) or not text.matches_format(source))
    ):
        raise InputError(
            f"{source.name} does not appear to be plain text with one sentence per line, which "
            f"line-aligned files must be. If it is, use {format_parameter('format', 'text')}. "
            "In JSONL, set `translation` in each record."
        )


def _validate_languages(text_source: Source, translation_source: Source) -> None:
    text_language = text_source.options.language or ""
    translation_language = translation_source.options.language or ""
    text_sample = text_source.sample_lines[:_SAMPLE_LINE_COUNT]
    translation_sample = translation_source.sample_lines[:_SAMPLE_LINE_COUNT]
    if not has_script_mismatch(translation_sample, translation_language):
        return
    if has_script_mismatch(text_sample, text_language) and not has_script_mismatch(
        translation_sample, text_language
    ):
        raise InputError(
            f"The files look swapped: {text_source.name} is not in the project's language "
            f"({text_language}), and {translation_source.name} is. "
            f"Load {translation_source.name}, with {text_source.name} as its translation."
        )
    raise InputError(
        f"The translation, {translation_source.name}, does not look like {translation_language}. "
        "Choose another file, or specify its language "
        f"with {format_parameter('translation_language')}."
    )
