"""Runs work in a child process, so that a Celery worker never holds torch's memory."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple, NoReturn

import msgspec

from models_ml.errors import ModelUnavailableError

_USER_ERROR_EXIT_CODE = 3  # the last line of stderr is then a user-facing message


class FineTuningRequest(NamedTuple):
    """The base model, deadline, device and checkpoint directory of a fine-tuning run."""

    base_model: str
    deadline: float  # a `time.time` timestamp
    device: str
    checkpoint_directory: str  # an interrupted run resumes from the checkpoint in it


def run_fine_tuning(
    module: str,
    payload: object,
    output_directory: Path,
    request: FineTuningRequest,
    on_progress: Callable[[float], None],
) -> None:
    """Run the fine-tuning `module` in a child process, reporting to `on_progress`.

    The module reads the other arguments with `trainer.open_training_context`.
    """
    description = f'Fine-tuning "{request.base_model}"'
    run_module(
        module,
        (payload, str(output_directory), request),
        description,
        lambda line: on_progress(float(line)),
    )


def run_module(
    module: str, payload: object, description: str, on_line: Callable[[bytes], object] = id
) -> None:
    """Run `module` in a child process and call `on_line` for each line of its stdout.

    The module reads `payload` with `read_arguments`. If `on_line` raises or this process dies, the
    module's next print fails. Raise ModelUnavailableError if the child fails; `description` names
    the operation in the message.
    """
    with TemporaryFile() as stdin, TemporaryFile() as stderr:
        stdin.write(msgspec.json.encode(payload))
        stdin.seek(0)
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
        with subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | environment,
        ) as child:
            for line in child.stdout or ():
                on_line(line)
        stderr.seek(0)
        last_error_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
    if child.returncode == _USER_ERROR_EXIT_CODE:
        raise ModelUnavailableError(last_error_line)
    if child.returncode:
        signal_reason = (
            f"the process was killed by signal {-child.returncode}, possibly out of memory"
        )
        reason = signal_reason if child.returncode < 0 else last_error_line
        raise ModelUnavailableError(f"{description} failed: {reason}.")


def read_arguments(payload_type: Any) -> Any:
    """In the child process, decode the payload on stdin as `payload_type`."""
    return msgspec.json.decode(sys.stdin.buffer.read(), type=payload_type)


def exit_with_error(message: object) -> NoReturn:
    """Exit the child process, so that the parent raises ModelUnavailableError(message)."""
    print(message, file=sys.stderr)
    sys.exit(_USER_ERROR_EXIT_CODE)
