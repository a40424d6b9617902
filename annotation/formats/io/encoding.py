"""Detects the character encoding of a file."""

import codecs
import re
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import chain, compress
from typing import IO

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from annotation.core.errors import InputError, format_parameter

_LANGUAGES_BY_ENCODING = {  # the Windows variant of each encoding
    "cp949": "ko",
    "gb18030": "zh lzh yue zh-hans zh-cn zh-sg",
    "cp950": "zh lzh yue zh-hant zh-tw zh-hk",
    "cp932": "ja",
    "cp1250": "cs hr hu pl ro sk sl",
    "cp1251": "be bg mk ru uk",
    "cp1253": "el",
    "cp1254": "tr",
}
_COMMON_ENCODINGS = ["cp949", "gb18030", "cp950", "cp1252"]
_SUPERSET_ENCODINGS = {  # files declare a standard encoding but use its Windows extensions
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "latin_1": "cp1252",
}
_BLOCK_SIZE = 1 << 15
_MAX_CHAOS = 0.2  # a decoding with this chaos score or more is rejected
_CHAOS_MARGIN, _COHERENCE_MARGIN = 0.05, 0.1
_XML_ENCODING_DECLARATION = re.compile(
    rb"""\s*<\?xml[^>]*encoding=["'](?!utf|ucs)([\w.-]+)""", re.IGNORECASE
)


def validate_encoding(encoding: str) -> None:
    """Raise InputError if `encoding` is not a known text encoding."""
    try:
        TextIOWrapper(BytesIO(), encoding)
    except LookupError, ValueError:
        raise InputError(
            f"Unknown encoding {encoding!r}. "
            "Common encodings are utf-8, utf-16, cp949, gb18030, big5 and cp1252."
        ) from None


def detect_encoding(file: IO[bytes], file_name: str, language: str | None) -> str:
    """Return the encoding of `file`. Raise InputError if it is ambiguous.

    Return UTF-8 if no encoding matches, so that reading reports the first invalid line.
    """
    prefix = file.read(_BLOCK_SIZE)
    if prefix.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if prefix.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if _is_mostly_utf_8(sample := _sample_non_ascii_words(prefix, file)):
        return "utf-8"

    expected_encodings = _list_expected_encodings(prefix, language)
    # The common encodings are tried only to detect a file that is not in an expected one.
    candidate_encodings = [*expected_encodings, *_COMMON_ENCODINGS]
    matches = from_bytes(
        sample, cp_isolation=candidate_encodings, threshold=100, preemptive_behaviour=False
    )
    valid_matches = [match for match in matches if match.chaos < _MAX_CHAOS]
    if not valid_matches:
        return "utf-8"
    min_chaos = min(match.chaos for match in valid_matches)
    low_chaos_matches = [
        match for match in valid_matches if match.chaos < min_chaos + _CHAOS_MARGIN
    ]
    expected_matches = [
        match
        for match in low_chaos_matches
        if {*match.could_be_from_charset} & {*expected_encodings}
    ]
    max_coherence = max(match.coherence for match in expected_matches or low_chaos_matches)
    best_matches = [
        match
        for match in expected_matches or low_chaos_matches
        if match.coherence > max_coherence - _COHERENCE_MARGIN
    ]
    if expected_matches and len(best_matches) == 1:
        return next(
            encoding
            for encoding in expected_encodings
            if encoding in best_matches[0].could_be_from_charset
        )
    reported_matches = (
        best_matches
        if expected_matches
        else [*best_matches, *(match for match in valid_matches if match not in best_matches)]
    )
    alternatives = " or as ".join(
        f"{match.encoding} ({_extract_excerpt(str(match))})" for match in reported_matches
    )
    raise InputError(
        f"{file_name} can be read as {alternatives}. "
        f"Select one with {format_parameter('encoding')}."
    )


def _sample_non_ascii_words(prefix: bytes, file: IO[bytes]) -> bytes:
    """Return the first non-ASCII words and their neighbours. More ASCII would dilute errors."""
    blocks = chain([prefix], iter(partial(file.read, _BLOCK_SIZE), b""))
    text = next((block for block in blocks if not block.isascii()), b"")
    text += file.read(_BLOCK_SIZE) + file.readline(1 << 23)
    words = [word for line in text.splitlines() if not line.isascii() for word in line.split()]
    contexts = (b"".join(words[max(0, index - 1) : index + 2]) for index in range(len(words)))
    return b" ".join(compress(words, (not context.isascii() for context in contexts)))


def _is_mostly_utf_8(sample: bytes) -> bool:
    """Tolerate a few invalid bytes: Windows-1252 would match, and corrupt every accent."""
    valid_byte_count = len(sample.decode(errors="ignore").encode())
    ascii_byte_count = len(sample.decode("ascii", "ignore"))
    return valid_byte_count - ascii_byte_count >= 2 * (len(sample) - valid_byte_count)


def _list_expected_encodings(prefix: bytes, language: str | None) -> list[str]:
    if declaration := _XML_ENCODING_DECLARATION.match(prefix):
        encoding = iana_name(declaration[1].decode(), strict=False)
        return [_SUPERSET_ENCODINGS.get(encoding, encoding)]
    if not language:
        return _COMMON_ENCODINGS
    subtags = language.lower().split("-")
    for code in ("-".join(subtags[:2]), subtags[0]):
        if encodings := [
            candidate
            for candidate, codes in _LANGUAGES_BY_ENCODING.items()
            if code in codes.split()
        ]:
            return encodings
    return ["cp1252"]


def _extract_excerpt(text: str) -> str:
    match = re.search(r"[^\x00-\x7f].{0,11}", text)
    return match[0].strip() if match else ""
