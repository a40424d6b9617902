"""Conversion between a job row's JSON columns and the typed structs of its kind."""

from typing import Any

import msgspec

from annotation.models import Job


class Payload(msgspec.Struct):
    """Base class of job parameters and checkpoints. Encoded field names are stored data."""


class OutputCheckpoint(Payload, omit_defaults=True):
    """Base class of the checkpoints of jobs that write a file to the file storage."""

    # Committed before the file is written, so that a partial file can be found and deleted.
    output_path: str | None = msgspec.field(default=None, name="path")


class Upload(Payload):
    """An input file of a job."""

    name: str  # the original file name
    path: str  # in the file storage


def encode_payload(payload: Payload | None) -> dict[str, Any]:
    """Return `payload` as the value of a JSON column."""
    return {} if payload is None else dict(msgspec.to_builtins(payload))


def decode_params[P: Payload](job: Job, params_type: type[P]) -> P:
    """Return the parameters of `job` as a `params_type`."""
    return msgspec.convert(job.params, params_type)


def decode_checkpoint[C: Payload](job: Job, checkpoint_type: type[C]) -> C:
    """Return the checkpoint of `job` as a `checkpoint_type`, whose fields must have defaults."""
    return msgspec.convert(job.checkpoint, checkpoint_type)


def decode_uploads(job: Job) -> list[Upload]:
    """Return the uploads of `job`, in the order in which they were given."""
    return msgspec.convert(job.uploads, list[Upload])
