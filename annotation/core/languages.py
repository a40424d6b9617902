"""BCP 47 language tags."""


def get_base_language(language: str) -> str:
    """Return the primary subtag of `language` in lower case, such as "zh" for "zh-Hans"."""
    return language.partition("-")[0].lower()
