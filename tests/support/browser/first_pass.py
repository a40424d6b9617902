"""Shared constants and helpers for tests of the worker's page."""

from annotation.models import Answer

WORK_PATH = "/p/news/work/"
PHONE_OPTIONS = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}


def wait_for_answers(page, count):
    """Wait for `count` stored answers and an empty outbox. Return their spans, oldest first."""
    has_unsent_script = "Object.keys(localStorage).some(key => key.includes(':outbox:'))"
    for _ in range(300):
        if Answer.objects.count() >= count and not page.evaluate(has_unsent_script):
            break
        page.wait_for_timeout(50)
    answers = [list(answer.spans or ()) for answer in Answer.objects.order_by("id")]
    assert len(answers) == count
    return answers
