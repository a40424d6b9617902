"""Request fields for spans, relations and versions, and JSON schemas of msgspec types."""

from typing import Annotated, Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from annotation.core.relations import Relation
from annotation.core.spans import Span

MAX_SPAN_COUNT = 2000
MAX_COMMENT_LENGTH = 2000

_PrimaryKey = Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
_Versions = Annotated[dict[_PrimaryKey, int], msgspec.Meta(min_length=1, max_length=5000)]


def build_json_schema(value_type: Any) -> dict[str, Any]:
    """Return the JSON schema of the msgspec type `value_type`, with all references inlined."""
    schema = msgspec.json.schema(value_type)
    definitions = schema.pop("$defs", {})

    def inline_references(node: Any) -> Any:
        if isinstance(node, list):
            return [inline_references(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline_references(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inline_references(value) for key, value in node.items()}

    return dict(inline_references(schema))


class _AnnotationsField(serializers.Field):  # type: ignore[type-arg]
    list_type: Any
    noun: str

    def to_internal_value(self, data: Any) -> list[Any]:
        try:
            annotations: list[Any] = msgspec.convert(data, self.list_type)
        except msgspec.ValidationError as error:
            raise serializers.ValidationError(str(error)) from error
        if len(annotations) > MAX_SPAN_COUNT:
            raise serializers.ValidationError(
                f"Expected at most {MAX_SPAN_COUNT:,} {self.noun}s, found {len(annotations):,}."
            )
        for index, annotation in enumerate(annotations):
            name = f"{self.noun} {annotation if isinstance(annotation, Span) else index}"
            if len(annotation.diff or "") + len(annotation.comment or "") > MAX_COMMENT_LENGTH:
                raise serializers.ValidationError(
                    f"{name}: `diff` and `comment` together exceed "
                    f"{MAX_COMMENT_LENGTH:,} characters."
                )
        return annotations


@extend_schema_field(build_json_schema(list[Span]))
class SpansField(_AnnotationsField):
    list_type, noun = list[Span], "span"


@extend_schema_field(build_json_schema(list[Relation]))
class RelationsField(_AnnotationsField):
    list_type, noun = list[Relation], "relation"

    def __init__(self) -> None:
        help_text = "`head` and `tail` index `spans`. Omit it if relations were not annotated."
        super().__init__(default=None, allow_null=True, help_text=help_text)


@extend_schema_field(build_json_schema(dict[str, int]))
class VersionsField(serializers.Field):  # type: ignore[type-arg]
    def __init__(self) -> None:
        super().__init__(help_text="The expected `version` of each sentence, by `id`.")

    def to_internal_value(self, data: Any) -> dict[int, int]:
        try:
            return msgspec.convert(data, _Versions, str_keys=True)
        except msgspec.ValidationError as error:
            raise serializers.ValidationError(str(error)) from error
