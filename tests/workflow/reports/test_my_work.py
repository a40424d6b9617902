from annotation.core.spans import Span
from annotation.models import State
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.second_pass.actions import send_back_sentences
from tests.support.crowd_answers import (
    BANK,
    BERGEN,
    MIRA,
    TEXT,
    approve_sentence,
    fetch_version_map,
)
from tests.support.factories import add_answered_sentence, add_sentence, make_client


def fetch_my_work(worker):
    return make_client(worker).get("/api/projects/news/my-work/").json()


def test_a_worker_sees_corrections_and_comments_but_no_other_workers_data(project_fixture):
    diff_span = Span(*BANK.key, diff="ambiguous", comment="my own doubt")
    approve_sentence(
        project_fixture,
        add_answered_sentence(project_fixture, TEXT, [MIRA], [diff_span, BERGEN]),
        [MIRA, diff_span],
    )
    send_back_sentences(
        project_fixture.manager,
        fetch_version_map(add_answered_sentence(project_fixture, "Mira ran", [])),
        "Tag <Mira>.",
    )

    page = make_client(project_fixture.worker).get("/p/news/my-work/").text
    assert "Tag &lt;Mira&gt;." in page
    assert 'data-label="ORG"' in page
    [correction] = fetch_my_work(project_fixture.worker)["corrections"]
    assert correction["edits"] == [{"kind": "missing", "text": "Oslo Bank"}]
    for private_text in ("other_worker", "my own doubt", "LOC"):
        assert private_text not in page + str(correction)
    assert fetch_my_work(project_fixture.other_worker)["sent_back"] == []


def test_an_unreviewed_consensus_is_not_displayed(project_fixture):
    approve_sentence(
        project_fixture,
        add_answered_sentence(project_fixture, TEXT, [], [MIRA], [MIRA]),
        is_reviewed=False,
    )
    assert fetch_my_work(project_fixture.worker)["corrections"] == []


def test_hidden_gold_looks_the_same_as_other_work(project_fixture):
    add_sentence(
        project_fixture.project,
        TEXT,
        state=State.APPROVED,
        gold=True,
        is_reviewed=True,
        spans=[MIRA],
    )
    add_sentence(project_fixture.project, TEXT)
    for worker, next_gold_lease in [
        (project_fixture.worker, 1),
        (project_fixture.other_worker, 99),
    ]:
        worker.next_gold_lease = next_gold_lease
        worker.save()
        token = assignments.lock_and_lease_assignments(worker, 1).assignments[0].token
        answers.submit_answer(worker, token, [], seconds=3)
        answers.submit_answer(worker, token, [BANK], seconds=4)
    assert (
        project_fixture.worker.gold_answers.count(),
        project_fixture.other_worker.gold_answers.count(),
    ) == (1, 0)
    assert fetch_my_work(project_fixture.worker) == fetch_my_work(project_fixture.other_worker)
    assert sum(fetch_my_work(project_fixture.worker)["days"].values()) == 1
