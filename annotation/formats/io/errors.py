"""Errors raised while a file is read."""

from annotation.core.errors import InputError

Location = int | str  # a line number, or a description where a number alone is ambiguous


class LineError(InputError):
    """An error at `location` in a file. A caller adds the file name with `with_file_name`."""

    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(cause)
        self.location = location

    def with_file_name(self, file_name: str) -> InputError:
        """Return an InputError whose message starts with `file_name` and the location."""
        return InputError(f"{format_location(file_name, self.location)}: {str(self).rstrip('.')}.")


def format_location(file_name: str, location: Location) -> str:
    """Return `file_name` and `location` as they appear in an error message."""
    return (
        f"{file_name}, line {location}" if isinstance(location, int) else f"{file_name}, {location}"
    )


class PreviewLimitError(Exception):
    """Raised to stop reading when a preview reaches its limit."""
