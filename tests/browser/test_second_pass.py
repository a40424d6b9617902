import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotation.core.spans import Span
from annotation.models import State
from annotation.workflow.first_pass import assignments
from annotation.workflow.second_pass import batches
from annotation.workflow.second_pass.actions import correct_sentence
from tests.support.factories import add_answered_sentence, add_consensus_sentences

MIRA, OSLO, OSLO_ORG = Span(0, 4, "PER"), Span(10, 14, "LOC"), Span(10, 14, "ORG")
DIFF_SPAN = Span(0, 4, "PER", "nickname", "<b>Miranda?</b>")
TEXT = "Mira left Oslo"


@pytest.fixture
def open_batch(project_fixture, open_page):
    def open_batch(**options):
        return open_page(
            project_fixture.manager,
            f"/p/news/batches/{batches.create_batch(project_fixture.manager).number}/",
            **options,
        )

    return open_batch


def approve_batch(page):
    expect(page.locator("#standing")).not_to_be_empty()
    for button in page.get_by_role("button", name="I have read these").all():
        button.dispatch_event("click")  # has no effect if all sentences are already verified
    expect(page.locator("#standing")).not_to_contain_text("to check")
    page.get_by_role("button", name="Approve the batch").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Approved")


def fetch_state_and_spans(sentence):
    sentence.refresh_from_db()
    return sentence.state, sentence.spans


def test_a_manager_fixes_by_keyboard_approves_and_undoes(project_fixture, open_page):
    [mislabelled] = add_consensus_sentences(project_fixture, TEXT, [OSLO_ORG], 0.1)
    [unchanged] = add_consensus_sentences(project_fixture, TEXT, [MIRA], 0.9)
    page = open_page(project_fixture.manager, "/p/news/batches/")
    page.get_by_role("button", name="Start the next batch").click()
    expect(page.locator(".sheet-text .span.changed")).to_have_text(["Mira", "Oslo"])
    for key in ["Enter", "j", "l", "Enter", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Approved")
    assert [fetch_state_and_spans(unchanged), fetch_state_and_spans(mislabelled)] == [
        (State.APPROVED, [MIRA]),
        (State.APPROVED, [OSLO]),
    ]

    expect(page.locator(".sheet")).to_have_count(2)
    page.get_by_role("button", name="Undo the approval").click()
    expect(page.get_by_role("button", name="Approve the batch")).to_be_visible()
    assert fetch_state_and_spans(mislabelled) == (State.ANSWERED, [OSLO])


def test_an_outvoted_span_is_displayed_and_adopted_with_one_click(project_fixture, open_batch):
    sentence = add_answered_sentence(project_fixture, TEXT, [MIRA, OSLO], [MIRA], [MIRA])
    sentence.consensus = [MIRA]
    sentence.save()
    page = open_batch()
    expect(page.locator(".proposals .left-out")).to_contain_text("added by worker (1 of 3)")
    assert Axe().run(page).violations_count == 0
    page.get_by_role("button", name="Use: Oslo").click()
    approve_batch(page)
    assert fetch_state_and_spans(sentence) == (State.APPROVED, [MIRA, OSLO])


def test_a_diff_is_resolved_or_kept(project_fixture, open_batch):
    resolved_sentence, kept_sentence = (
        add_answered_sentence(project_fixture, TEXT, [DIFF_SPAN]) for _ in range(2)
    )
    page = open_batch()
    expect(page.locator(".proposals").first).to_contain_text("nickname: “<b>Miranda?</b>”")
    page.get_by_role("button", name="Settle as PER").first.click()
    page.get_by_role("button", name="Keep as DIFF").click()
    approve_batch(page)
    assert fetch_state_and_spans(resolved_sentence)[1] == [MIRA]
    assert fetch_state_and_spans(kept_sentence)[1] == [DIFF_SPAN.strip_provenance(kept=True)]


def test_a_sentence_is_sent_back_with_a_comment_and_recorded_in_its_history(
    project_fixture, open_batch
):
    add_answered_sentence(project_fixture, TEXT, [OSLO_ORG])
    page = open_batch()
    expect(page.locator(".editor-text")).to_be_visible()
    page.keyboard.press("s")
    page.keyboard.type("Oslo is a place.\n")
    expect(page.locator(".sheet-flags")).to_contain_text("With the workers")
    assert (
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].comment
        == "Oslo is a place."
    )
    page.keyboard.press("u")
    expect(page.locator(".sheet-history li").last).to_contain_text("Sent back manager")


def test_a_version_conflict_shows_the_other_managers_change(project_fixture, open_batch):
    sentence = add_answered_sentence(project_fixture, TEXT, [MIRA])
    page = open_batch(expected="409")
    correct_sentence(project_fixture.other_manager, sentence.pk, sentence.version, [OSLO])
    page.get_by_role("button", name="Remove: Mira").click()
    expect(page.locator(".sheet-notice")).to_contain_text("someone else changed")
    expect(page.locator(".editor-text .span")).to_have_text(["Oslo"])
    assert fetch_state_and_spans(sentence) == (State.ANSWERED, [OSLO])


def test_approval_stops_at_a_concurrent_change(project_fixture, open_batch):
    sentence = add_answered_sentence(project_fixture, TEXT, [MIRA])
    page = open_batch(expected="409")
    correct_sentence(project_fixture.other_manager, sentence.pk, sentence.version, [OSLO])
    page.get_by_role("button", name="Approve the batch").click()
    expect(page.locator(".sheet-notice")).to_contain_text("This changed meanwhile")
    assert fetch_state_and_spans(sentence)[0] == State.ANSWERED
    approve_batch(page)
    assert fetch_state_and_spans(sentence) == (State.APPROVED, [OSLO])


def test_a_sentence_is_excluded_and_restored_from_the_list(project_fixture, open_page):
    sentence = add_answered_sentence(project_fixture, TEXT, [MIRA])
    page = open_page(project_fixture.manager, "/p/news/sentences/?state=answered")
    page.locator(".sheet-text").click()
    page.get_by_role("button", name="Exclude").click()
    page.get_by_role("dialog").get_by_role("button", name="Exclude").click()
    expect(page.locator(".sheet-flags")).to_contain_text("Excluded")
    assert fetch_state_and_spans(sentence)[0] == State.EXCLUDED
    page.get_by_role("button", name="Restore").click()
    expect(page.locator(".sheet-flags")).to_contain_text("Answered")


def test_a_batch_is_approved_by_sample_and_its_reviewed_sentences_made_gold(
    project_fixture, open_batch
):
    project_fixture.project.sample_size = 4
    add_consensus_sentences(project_fixture, TEXT, [MIRA], 0.6, 0.9, *[0.1] * 8)
    page = open_batch()
    batch_status = page.locator("#standing")
    expect(page.locator('[data-part="risky"] .sheet-risk')).to_have_text(["Risk 0.9", "Risk 0.6"])
    expect(page.locator(".sheet")).to_have_count(6)
    expect(batch_status).to_contain_text("6 sentences to check. If they are right, at most 30%")
    assert Axe().run(page).violations_count == 0

    page.get_by_role("button", name="Right, next").click()
    expect(batch_status).to_contain_text("5 sentences to check")
    page.get_by_role("button", name="Approve the batch").click()
    expect(page.locator("#trouble")).to_have_text("5 sentences must still be checked.")
    page.reload()
    expect(page.locator(".sheet.active .sheet-risk")).to_have_text("Risk 0.6")
    for key in ["Enter", "j", "o"]:
        page.keyboard.press(key)
    expect(batch_status).to_contain_text("1 error in the sample of 4")
    page.keyboard.press("z")
    expect(batch_status).to_contain_text("0 errors in the sample of 4")
    page.get_by_role("button", name="I have read these").last.click()
    expect(batch_status).to_contain_text("With 95% confidence, at most 30% of the batch (3 of 10)")

    page.get_by_role("button", name="Approve the batch").click()
    expect(page.locator('.sheet[data-state="approved"]')).to_have_count(6)
    page.get_by_role("button", name="Make 6 seen sentences gold").click()
    expect(page.get_by_text("Gold", exact=True)).to_have_count(6)
    page.get_by_text("The others").click()
    unreviewed = page.locator(".sheet", has_text="Not seen by a manager")
    expect(unreviewed).to_have_count(4)
    unreviewed.first.locator(".sheet-text").click()
    page.get_by_role("button", name="Make gold").click()
    expect(unreviewed).to_have_count(3)
    page.goto("/p/news/batches/")
    expect(page.get_by_role("cell", name="at most 30%")).to_be_visible()


def test_unverified_sentences_are_sent_back(project_fixture, open_batch):
    verified, *unverified = add_consensus_sentences(project_fixture, TEXT, [MIRA], 0.9, 0.1, 0.1)
    page = open_batch()
    page.get_by_role("button", name="Right, next").click()
    page.get_by_role("button", name="Send back the rest").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 unchecked sentences")
    page.keyboard.type("Places are missing.\n")
    expect(page.locator("#standing")).to_have_text("Every sentence has been checked.")
    approve_batch(page)
    assert [fetch_state_and_spans(sentence)[0] for sentence in (verified, *unverified)] == [
        "approved",
        "ready",
        "ready",
    ]
