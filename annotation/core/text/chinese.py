"""Chinese word segmentation with jieba."""

from functools import cache

import rjieba
from opencc import OpenCC


def segment_chinese_words(text: str) -> list[tuple[int, int, str]]:
    """Return each word of `text` as `(start, end, jieba part-of-speech tag)`."""
    words, start = [], 0
    # jieba's dictionary is in simplified characters.
    for word, tag in rjieba.tag(to_simplified_chinese(text)):
        words.append((start, start + len(word), tag))
        start += len(word)
    return words


def to_simplified_chinese(text: str) -> str:
    """Convert `text` to simplified characters, unless that would change its length."""
    converted: str = _load_converter().convert(text)
    return converted if len(converted) == len(text) else text


@cache
def _load_converter() -> OpenCC:
    return OpenCC("t2s")
