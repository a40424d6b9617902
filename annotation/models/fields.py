"""Fields that store typed values as JSON text, which bulk loads and exports copy unparsed."""

from typing import TYPE_CHECKING, Any, ClassVar

import msgspec
from django.db import models

from annotation.core.records import Translation
from annotation.core.relations import OffsetRelation
from annotation.core.scheme import Scheme
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


def encode_column(value: object) -> str | None:
    """Encode `value` as JSON text, or return None for None."""
    return None if value is None else msgspec.json.encode(value).decode()


class StructField(_Field):
    """A text column of JSON, decoded by `decoder`."""

    decoder: ClassVar[msgspec.json.Decoder[Any]] = msgspec.json.Decoder()

    @classmethod
    def decode_column(cls, text: str | None) -> Any:
        """Decode the JSON `text` of a column, or return None for NULL."""
        return None if text is None else cls.decoder.decode(text)

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return self.decode_column(value)

    def get_prep_value(self, value: object) -> str | None:
        return encode_column(value)


class SpansField(StructField):
    """A list of spans."""

    decoder = msgspec.json.Decoder(list[Span])


class RelationsField(StructField):
    """A list of relations, with their endpoints as offsets."""

    decoder = msgspec.json.Decoder(list[OffsetRelation])


class TranslationField(StructField):
    """The translation of a sentence."""

    decoder = msgspec.json.Decoder(Translation)


class LinksField(StructField):
    """A list of alignment links."""

    decoder = msgspec.json.Decoder(list[AlignmentLink])


class SchemeField(StructField):
    """A project's annotation scheme."""

    decoder = msgspec.json.Decoder(Scheme)
