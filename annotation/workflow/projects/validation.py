"""Validates parameter values, and names the parameter in the error."""

import re
from collections.abc import Collection

from annotation.core.errors import InputError, format_parameter

# The API parameter of each model field that has a different name.
PUBLIC_SETTING_NAMES = {
    "required_answer_count": "answers_wanted",
    "extra_answer_count": "extra_answers",
    "gold_threshold": "gold_mark",
    "pass_threshold": "pass_mark",
    "capacity": "places",
    "sentence_limit": "sentences",
}


def get_public_name(setting: str) -> str:
    """Return the name of the API parameter for the model field `setting`."""
    return PUBLIC_SETTING_NAMES.get(setting, setting)


def format_setting(setting: str) -> str:
    """Refer to the model field `setting` in a message, by the name of its API parameter."""
    return format_parameter(get_public_name(setting))


def build_invalid_value_error(setting: str, expected: str, actual: object) -> InputError:
    """Return the error for the `actual` value of `setting`. `expected` describes a valid one."""
    return InputError(
        f"Invalid value for {format_setting(setting)}: expected {expected}, found {actual}."
    )


def validate_range(setting: str, value: int, minimum: int, maximum: int) -> int:
    """Return `value`. Raise InputError unless it is from `minimum` to `maximum`, inclusive."""
    if not minimum <= value <= maximum:
        raise build_invalid_value_error(setting, f"{minimum:,} to {maximum:,}", value)
    return value


def validate_length(setting: str, text: str, max_length: int) -> None:
    """Raise InputError if `text` has more than `max_length` characters."""
    if len(text) > max_length:
        expected = f"at most {max_length:,} characters"
        raise build_invalid_value_error(setting, expected, f"{len(text):,}")


def validate_choice(option_name: str, value: str, choices: Collection[str]) -> None:
    """Raise InputError if `value` is not in `choices`."""
    if value not in choices:
        raise InputError(f"There is no {option_name} {value!r}. Choose from {', '.join(choices)}.")


def validate_language(language: str) -> str:
    """Return `language` in canonical form, such as zh-Hans for zh_hans.

    Raise InputError if it is not a language tag.
    """
    tag = language.strip().replace("_", "-").lower()
    if not re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}", tag):
        raise InputError(f"{language[:80]!r} is not a language code such as en, ko or zh-Hans.")
    primary_subtag, *subtags = tag.split("-")
    cased_subtags = (
        {2: subtag.upper(), 4: subtag.title()}.get(len(subtag), subtag) for subtag in subtags
    )
    return "-".join([primary_subtag, *cased_subtags])
