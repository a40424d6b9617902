"""A sentence with a tagged translation, for the translation check tests."""

from annotation.core.records import Translation
from annotation.core.translation_checks import AlignmentLink
from tests.support.factories import make_span

TEXT = "Mira left Oslo for the bank"
TRANSLATION_TEXT = "미라는 오슬로를 떠나 한빛은행으로 갔다"
MIRA = make_span(TEXT, "Mira", "PER")
OSLO = make_span(TEXT, "Oslo", "LOC")
BANK = make_span(TEXT, "bank", "ORG")
MIRA_LINK = AlignmentLink(make_span(TRANSLATION_TEXT, "미라", "PER"), MIRA.offsets, 0.9)
OSLO_LINK = AlignmentLink(make_span(TRANSLATION_TEXT, "오슬로", "LOC"), OSLO.offsets, 0.8)
UNALIGNED_LINK = AlignmentLink(make_span(TRANSLATION_TEXT, "한빛은행", "ORG"))
MISSING_OSLO_KEY, MISSING_BANK_KEY = "missing_here:4-7", "missing_here:12-16"
TRANSLATION_FIELDS = {
    "translation": Translation(language="ko", text=TRANSLATION_TEXT),
    "links": [MIRA_LINK, OSLO_LINK, UNALIGNED_LINK],
}
