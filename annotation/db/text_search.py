"""Substring filters that behave the same on PostgreSQL and SQLite."""

from django.db import models

from annotation.db.backend import IS_POSTGRESQL


def build_text_filter(
    column: str, text: str, *, full_match: bool = False, ignore_case: bool = True
) -> models.Q:
    """Return a filter for rows whose `column` contains `text`, or equals it if `full_match`.

    No character is a wildcard. Case variants are expanded to classes such as `[éÉ]`, because SQLite
    folds only ASCII and PostgreSQL's folding depends on its locale.
    """
    case_variants = [
        _get_case_variants(character) if ignore_case else character for character in text
    ]
    if all(len(variants) == 1 for variants in case_variants) and (full_match or IS_POSTGRESQL):
        return models.Q((column if full_match else f"{column}__contains", text))
    if IS_POSTGRESQL:
        escaped = (
            "".join(rf"\U{ord(variant):08x}" for variant in variants) for variants in case_variants
        )
        operator, pattern = " ~ ", "".join(f"[{variants}]" for variants in escaped)
        pattern = f"^{pattern}$" if full_match else pattern
    else:
        character_classes = (
            variants if len(variants) == 1 and variants not in "*?[" else f"[{variants}]"
            for variants in case_variants
        )
        operator, pattern = " GLOB ", "".join(character_classes)
        pattern = pattern if full_match else f"*{pattern}*"
    return models.Q(
        models.Func(
            models.F(column),
            models.Value(pattern),
            template="(%(expressions)s)",
            arg_joiner=operator,
            output_field=models.BooleanField(),
        )
    )


def _get_case_variants(character: str) -> str:
    variants = {character, character.lower(), character.upper(), character.upper().lower()}
    if "σ" in variants:
        variants.add("ς")
    return "".join(sorted(variant for variant in variants if len(variant) == 1))
