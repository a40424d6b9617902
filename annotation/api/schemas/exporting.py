"""Response schemas of exports."""

from datetime import datetime
from typing import Self

from msgspec import Struct, field

from annotation.models import Release


class ReleaseResponse(Struct):
    """A finished export."""

    number: int
    created_at: datetime
    format: str
    stage: str
    split: str
    sentence_count: int = field(name="sentences")
    span_count: int = field(name="spans")
    byte_count: int = field(name="bytes")
    sha256: str  # of the zip archive
    checksums: dict[str, str]  # of the archive's top-level files

    @classmethod
    def from_result(cls, result: Release) -> Self:
        return cls(
            number=result.number,
            created_at=result.created_at,
            format=result.format,
            stage=result.stage,
            split=result.split,
            sentence_count=result.sentence_count,
            span_count=result.span_count,
            byte_count=result.byte_count,
            sha256=result.sha256,
            checksums=result.checksums,
        )
