"""Response schemas of the load preview."""

from typing import Self

from msgspec import Struct, field

from annotation.core.records import Record
from annotation.workflow.loading import preview


class FilePreviewResponse(Struct):
    """The detected options and the first records of a file."""

    name: str
    # Format, encoding and so on, by option name.
    detected_options: dict[str, str] = field(name="found")
    option_choices: dict[str, list[str]] = field(name="choices")
    records: list[Record] = field(name="sentences")

    @classmethod
    def from_result(cls, result: preview.FilePreview) -> Self:
        return cls(
            name=result.name,
            detected_options=result.detected_options,
            option_choices=result.choices,
            records=result.sentences,
        )


class UnknownLabelResponse(Struct):
    """A label or relation type that is in the files but not in the scheme."""

    name: str
    occurrence_count: int = field(name="spans")  # spans or relations in the records that were read
    is_resolved: bool = field(name="settled")  # mapped, dropped or added
    target: str | None  # the mapped name, or a suggested one while is_resolved is false

    @classmethod
    def from_result(cls, result: preview.UnknownLabel) -> Self:
        return cls(
            name=result.name,
            occurrence_count=result.occurrence_count,
            is_resolved=result.is_resolved,
            target=result.target,
        )


class LoadPreviewResponse(Struct):
    """The result of reading the start of the uploaded files."""

    job_id: int = field(name="id")
    file_count: int = field(name="files")
    first_files: list[FilePreviewResponse]
    sentence_count: int = field(name="sentences_read")
    is_complete: bool = field(name="read_all")
    unknown_labels: list[UnknownLabelResponse] = field(name="labels")
    unknown_relation_types: list[UnknownLabelResponse] = field(name="relation_types")
    invalid_record_count: int = field(name="bad_records")
    first_record_errors: list[str] = field(name="first_bad")
    notes: list[str]
    error: str | None  # set if the files cannot be read

    @classmethod
    def from_result(cls, result: preview.LoadPreview) -> Self:
        return cls(
            job_id=result.id,
            file_count=result.file_count,
            first_files=[FilePreviewResponse.from_result(file) for file in result.first_files],
            sentence_count=result.read_count,
            is_complete=result.is_complete,
            unknown_labels=[UnknownLabelResponse.from_result(label) for label in result.labels],
            unknown_relation_types=[
                UnknownLabelResponse.from_result(label) for label in result.relation_types
            ],
            invalid_record_count=result.invalid_record_count,
            first_record_errors=result.first_errors,
            notes=result.notes,
            error=result.error,
        )
