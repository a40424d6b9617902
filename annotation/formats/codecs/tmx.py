"""TMX translation memories: each unit contains a sentence and its translation."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from xml.sax.saxutils import escape, quoteattr

from annotation.core.counters import ReportCounter
from annotation.core.errors import InputError, format_parameter
from annotation.core.languages import get_base_language
from annotation.core.records import Record, Translation
from annotation.formats.io.errors import LineError
from annotation.formats.io.source import MAX_LINE_LENGTH, Entry, Framing, Source
from annotation.formats.io.types import Format
from annotation.formats.io.xml_stream import get_local_name, iter_xml_events, match_first_element

# Line number, attributes, text by language.
TranslationUnit = tuple[int, dict[str, str], dict[str, str]]

# These contain the markup of the original file.
_INLINE_CODE_ELEMENTS = {"bpt", "ept", "it", "ph", "ut"}
_SCRIPT_BY_REGION = {"cn": "hans", "sg": "hans", "tw": "hant", "hk": "hant", "mo": "hant"}
_SAMPLE_UNIT_COUNT = 200


def matches_format(source: Source) -> bool:
    """Return whether the root element is `tmx`."""
    return bool(
        (root_match := match_first_element(source)) and get_local_name(root_match[1]) == "tmx"
    )


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per translation unit that has a sentence in the text's language."""
    header: dict[str, str] = {}
    sample = islice(_iter_units(source, header), _SAMPLE_UNIT_COUNT)
    languages = list(dict.fromkeys(language for *_, texts in sample for language in texts))
    if not languages:
        return
    text_language, translation_language = _select_languages(
        source, languages, header.get("srclang", "")
    )
    source.framing = Framing('<tmx version="1.4"><body>\n', footer="</body></tmx>\n")
    counters = source.counters
    for line_number, attributes, texts in _iter_units(source, header, should_count_codes=True):
        counters[ReportCounter.OTHER_LANGUAGES] += len(
            texts.keys() - {text_language, translation_language}
        )
        if not texts.get(text_language):
            counters[ReportCounter.NO_SENTENCE] += bool(texts.get(translation_language))
            continue
        record = Record(
            text=texts[text_language], language=None if source.options.language else text_language
        )
        if texts.get(translation_language):
            record.translation = Translation(
                language=translation_language, text=texts[translation_language]
            )
        else:
            counters[ReportCounter.NO_TRANSLATION] += 1
        if "tuid" in attributes:
            record.meta = {"tuid": attributes["tuid"]}
        yield line_number, record, partial(_serialize_unit, texts)


def _select_languages(
    source: Source, languages: list[str], declared_language: str
) -> tuple[str, str]:
    options, message_prefix = source.options, f"{source.name} has {', '.join(languages)}."
    text_languages = _match_languages(options.language or declared_language, languages)
    if not options.language and not text_languages:
        text_languages = languages[:1]
    if len(text_languages) != 1:
        raise InputError(
            f"{message_prefix} Exactly one must match the text's language, {options.language}."
        )
    translation_languages = source.option_choices["translation_language"] = [
        language for language in languages if language not in text_languages
    ]
    if options.translation_language:
        translation_languages = _match_languages(
            options.translation_language, translation_languages
        ) or [*translation_languages, "", ""]
    elif len(translation_languages) > 1:
        translation_languages = (
            _match_languages("en", translation_languages) or translation_languages
        )
    if len(translation_languages) > 1:
        raise InputError(
            f"{message_prefix} Select the translation "
            f"with {format_parameter('translation_language')}."
        )
    source.detected_options["translation_language"] = (
        translation_languages[0] if translation_languages else "none"
    )
    return text_languages[0], translation_languages[0] if translation_languages else ""


def _match_languages(requested_language: str, languages: list[str]) -> list[str]:
    """Return the closest `languages`: zh-Hans matches zh-CN, or else any zh."""

    def normalize_subtags(language: str) -> list[str]:
        return [_SCRIPT_BY_REGION.get(subtag, subtag) for subtag in language.lower().split("-")[:2]]

    exact_matches = [
        language
        for language in languages
        if normalize_subtags(language) == normalize_subtags(requested_language)
    ]
    return exact_matches or [
        language
        for language in languages
        if get_base_language(language) == get_base_language(requested_language)
    ]


def _iter_units(
    source: Source, header: dict[str, str], *, should_count_codes: bool = False
) -> Iterator[TranslationUnit]:
    unit: TranslationUnit = (0, {}, {})
    language, segment, code_depth = "", None, 0
    for name, payload, line_number in iter_xml_events(source):
        if isinstance(payload, str):
            if segment is not None and not code_depth:
                segment += payload
                if len(segment) > MAX_LINE_LENGTH:
                    raise LineError(
                        unit[0], f"a segment is longer than {MAX_LINE_LENGTH:,} characters"
                    )
        elif (name := (name or "").lower()) in _INLINE_CODE_ELEMENTS:
            code_depth += -1 if payload is None else 1
            source.counters[ReportCounter.CODES_SKIPPED] += should_count_codes and payload is None
        elif payload is None:
            if name == "seg":
                unit[2][language], segment = (segment or "").strip(), None
            elif name == "tu":
                yield unit
        elif name == "tu":
            unit = line_number, payload, {}
        elif name == "tuv":
            code, *subtags = (
                (payload.get("xml:lang") or payload.get("lang", "")).replace("_", "-").split("-")
            )
            language = "-".join([code.lower(), *subtags])
        elif name == "seg":
            segment = ""
        elif name == "header":
            header |= payload


def _serialize_unit(texts: dict[str, str]) -> str:
    variants = (
        f"<tuv xml:lang={quoteattr(language)}><seg>{escape(text)}</seg></tuv>"
        for language, text in texts.items()
    )
    return f"<tu>{''.join(variants)}</tu>"


FORMAT = Format("tmx", "TMX translation memory", matches_format, read_entries)
