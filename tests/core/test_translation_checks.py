import pytest
from msgspec.structs import replace

from annotation.core import translation_checks
from annotation.core.consensus import RISK_THRESHOLD
from annotation.core.spans import Span
from tests.support.translated import BANK, MIRA, MIRA_LINK, OSLO, OSLO_LINK, UNALIGNED_LINK

UNCERTAIN_LINK = replace(OSLO_LINK, confidence=0.2)


@pytest.mark.parametrize(
    ("spans", "links", "expected_keys", "is_risky"),
    [
        ([], [], [], False),
        ([MIRA, OSLO], [MIRA_LINK, OSLO_LINK], [], False),
        ([Span(5, 12, "LOC")], [OSLO_LINK], [], False),
        ([Span(10, 27, "ORG"), OSLO], [OSLO_LINK], [], False),
        ([Span(10, 27, "LOC"), BANK], [OSLO_LINK], [], False),
        ([replace(OSLO, label=None, diff="ambiguous")], [OSLO_LINK], [], False),
        ([BANK], [UNALIGNED_LINK], [], False),
        ([OSLO], [UNCERTAIN_LINK], [], False),
        ([MIRA], [MIRA_LINK, OSLO_LINK], ["missing_here:4-7"], True),
        ([replace(OSLO, label="ORG")], [OSLO_LINK], ["different_label:4-7"], True),
        ([replace(OSLO, label="ORG")], [UNCERTAIN_LINK], ["different_label:4-7"], False),
        ([], [UNALIGNED_LINK], ["missing_here:12-16"], False),
        (
            [BANK],
            [UNALIGNED_LINK, replace(UNALIGNED_LINK, translation_span=MIRA)],
            ["missing_here:0-4"],
            False,
        ),
        ([], [UNCERTAIN_LINK], ["uncertain:4-7"], False),
        ([OSLO], [], ["missing_there:10-14"], False),
    ],
)
def test_triggered_checks_and_their_effect_on_risk(spans, links, expected_keys, is_risky):
    triggered_checks = translation_checks.run_translation_checks(spans, links)
    assert [check.key for check in triggered_checks] == expected_keys
    assert (translation_checks.adjust_risk(0, triggered_checks) >= RISK_THRESHOLD) == is_risky
    assert (translation_checks.adjust_risk(0.1, triggered_checks) > 0.1) == bool(expected_keys)
