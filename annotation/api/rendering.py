"""JSON rendering and parsing with msgspec, which encodes structs natively."""

from collections.abc import Mapping
from typing import IO, Any

import msgspec
from django.conf import settings
from rest_framework.exceptions import ParseError
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer

from annotation.core.validation import iter_unstorable_value_errors


class JSONRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        # enc_hook handles DRF's str subclasses and Django's lazy strings, which msgspec rejects.
        return (
            b"" if data is None else msgspec.json.encode(data, enc_hook=lambda text: f"{text}"[:])
        )


class JSONParser(BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise ParseError(f"The body is larger than {limit:,} bytes.")
        try:
            data = msgspec.json.decode(body)
            error_message = next(iter_unstorable_value_errors(data), None)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ParseError(f"The body is not JSON: {error}") from error
        if error_message:
            raise ParseError(error_message)
        return data
