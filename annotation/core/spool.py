"""Buffers chunks in a temporary file, so that a second pass needs little memory."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Self

import msgspec


class Spool[Chunk]:
    """A context manager that writes chunks to a temporary file and iterates over them."""

    def __init__(self, chunk_type: type[Chunk]) -> None:
        self._decoder = msgspec.json.Decoder(chunk_type)

    def __enter__(self) -> Self:
        self._file = TemporaryFile(buffering=1 << 20)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, chunk: Chunk) -> None:
        """Append `chunk` to the file."""
        self._file.write(msgspec.json.encode(chunk) + b"\n")

    def __iter__(self) -> Iterator[Chunk]:
        self._file.seek(0)
        return map(self._decoder.decode, self._file)
