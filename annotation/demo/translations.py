"""Model-written translations and alignment links for some Korean demo sentences."""

from annotation.core.records import Translation
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from annotation.models import Project

# Each entity is (text in the translation, label, text in the sentence, confidence).
_ENTITIES_BY_TRANSLATION: dict[str, list[tuple[str, str, str, float]]] = {
    "Chief executive Lee Ha-neul said she would build a factory in Hanoi.": [
        ("Lee Ha-neul", "PERSON", "이하늘", 0.9),
        ("Hanoi", "GPE", "하노이", 0.95),
    ],
    "The research centre stays in Daejeon, as now.": [("Daejeon", "GPE", "대전", 0.9)],
    "Some 2,000 whooper swans came to the mouth of the Nakdong River this winter.": [
        ("Some 2,000", "CARDINAL", "2000", 0.8),
        ("the Nakdong River", "LOC", "낙동강", 0.9),
        ("this winter", "DATE", "올겨울", 0.7),
    ],
    "The Green Wetland Institute said that numbers were up 7% on last year.": [
        ("The Green Wetland Institute", "ORG", "푸른습지연구소", 0.8),
        ("7%", "PERCENT", "7%", 0.95),
        ("last year", "DATE", "작년", 0.4),
    ],
    "Researcher Yoon Ga-ram counts the birds at 5 a.m. every day.": [
        ("Yoon Ga-ram", "PERSON", "윤가람", 0.85),
        ("5 a.m.", "TIME", "새벽 5시", 0.7),
    ],
}


def add_translations(project: Project) -> None:
    """Attach each translation to the sentence of `project` that contains all its entities."""
    for sentence in project.sentences.all():
        for text, entities in _ENTITIES_BY_TRANSLATION.items():
            if all(source_text in sentence.text for _, _, source_text, _ in entities):
                sentence.translation = Translation(language="en", text=text)
                sentence.links = [
                    AlignmentLink(
                        Span(*_get_offsets(text, translated_text), label),
                        _get_offsets(sentence.text, source_text),
                        confidence,
                    )
                    for translated_text, label, source_text, confidence in entities
                ]
                sentence.save(update_fields=["translation", "links"])


def _get_offsets(text: str, substring: str) -> tuple[int, int]:
    start = text.index(substring)
    return start, start + len(substring)
