"""Encodes an entity pair as the token sequence that an encoder takes."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec

from annotation.core.spans import Span
from models_ml.inference.tokenization import WindowTokenizer
from models_ml.relations.pairs import EntityPair

# Every vocabulary has this punctuation, so any encoder can be used.
_MARKERS = ("[", "]"), ("{", "}")
_MAX_TOKEN_LENGTH = 20  # characters; bounds how much context is tokenized
_MAX_NAME_TOKENS = 8


class ArchitectureConfig(msgspec.Struct, frozen=True):
    """The four components of Tang, Su and Wang (2024), and the input length.

    The field names are stored in models, and the first four are the values of `--without`.
    """

    entity: bool = True  # markers around both entities, and their pooled vectors
    types: bool = True  # a description of the two entity types, after the text
    cnn: bool = True
    positions: bool = True  # each token's distance to both entities, for the CNN
    # Tokens on each side of an entity.
    context_length: int = msgspec.field(default=12, name="context")
    max_sequence_length: int = msgspec.field(default=128, name="length")
    dropout: float = 0.1


class EncodedPair(NamedTuple):
    """The token ids of an entity pair's input sequence, and the entities' positions."""

    ids: list[int]
    first_range: tuple[int, int]  # token index range, including the markers
    second_range: tuple[int, int]


def encode_pair(
    pair: EntityPair, tokenizer: WindowTokenizer, architecture: ArchitectureConfig
) -> EncodedPair:
    """Encode `pair`, cropping the text around its two entities, which are always included."""

    def encode_text(text: str) -> list[int]:
        ids: list[int] = tokenizer.backend.encode(text, add_special_tokens=False).ids
        return ids

    entities = pair.first, pair.second
    description_ids = [
        token_id
        for fragment in _iter_description_fragments(pair, architecture)
        for token_id in encode_text(fragment)[:_MAX_NAME_TOKENS]
    ]
    suffix_ids = tokenizer.suffix_ids + (description_ids and description_ids + tokenizer.suffix_ids)
    # At equal offsets, an end precedes a start, and an outer span encloses an inner one.
    boundaries = sorted(
        [(span.start, 1, -span.end, entity_index, 0) for entity_index, span in enumerate(entities)]
        + [
            (span.end, 0, -span.start, entity_index, 1)
            for entity_index, span in enumerate(entities)
        ]
    )
    context_characters = architecture.context_length * _MAX_TOKEN_LENGTH
    split_offsets = [
        max(0, boundaries[0][0] - context_characters),
        *(boundary[0] for boundary in boundaries),
        boundaries[-1][0] + context_characters,
    ]
    segments = [
        encode_text(_truncate_middle(pair.text[start:end], context_characters))
        for start, end in pairwise(split_offsets)
    ]
    markers = [
        encode_text(_MARKERS[entity_index][is_end]) if architecture.entity else []
        for *_, entity_index, is_end in boundaries
    ]
    fixed_token_count = len(tokenizer.prefix_ids) + len(suffix_ids) + sum(map(len, markers))
    segments = _crop_segments(
        segments,
        architecture.context_length,
        min(architecture.max_sequence_length, tokenizer.max_sequence_length) - fixed_token_count,
    )

    ids, token_ranges = tokenizer.prefix_ids + segments[0], [[0, 0], [0, 0]]
    for (*_, entity_index, is_end), marker, segment in zip(
        boundaries, markers, segments[1:], strict=True
    ):
        token_ranges[entity_index][is_end] = len(ids) + is_end * len(marker)
        ids += marker + segment
    first_range, second_range = ((start, max(end, start + 1)) for start, end in token_ranges)
    return EncodedPair(ids + suffix_ids, first_range, second_range)


def _iter_description_fragments(
    pair: EntityPair, architecture: ArchitectureConfig
) -> Iterator[str]:
    """Yield the entities' types, and their names if no markers identify the pair."""
    for span, (opening_marker, closing_marker) in zip(
        (pair.first, pair.second), _MARKERS, strict=True
    ):
        name_fragments = [] if architecture.entity else [pair.text[span.start : span.end][:100]]
        if fragments := name_fragments + (
            [_format_entity_type(span)] if architecture.types else []
        ):
            yield from (opening_marker, *fragments, closing_marker)


def _format_entity_type(span: Span) -> str:
    # Chinese BERT's vocabulary has no uppercase letters.
    return (span.label or "?").replace("_", " ").lower()


def _truncate_middle(text: str, end_length: int) -> str:
    return text if len(text) <= 2 * end_length else f"{text[:end_length]} {text[-end_length:]}"


def _crop_segments(
    segments: list[list[int]], context_length: int, max_token_count: int
) -> list[list[int]]:
    """Keep the tokens within `context_length` of an entity boundary.

    Reduce `context_length` until the total is at most `max_token_count`.
    """
    leading_segment, *inner_segments, trailing_segment = segments
    cropped_inner = [
        segment
        if len(segment) <= 2 * context_length
        else segment[:context_length] + segment[-context_length:]
        for segment in inner_segments
    ]
    cropped = [leading_segment[-context_length:], *cropped_inner, trailing_segment[:context_length]]
    if context_length > 1 and sum(map(len, cropped)) > max_token_count:
        return _crop_segments(cropped, context_length - 1, max_token_count)
    return cropped
