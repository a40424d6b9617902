"""Selects the sentences screened as empty that an export includes.

The percentage refers to all exported sentences. Approved sentences without spans count towards it,
and are never omitted to meet it.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.models import Project, Screened, Sentence, State
from annotation.workflow.corpus.queries import filter_approved_sentences

MAX_EMPTY_PERCENT = 90


class EmptySentenceSelection:
    """The screened `sentences` needed for `percent` of an export to be empty.

    `missing_count` is the number of additional sentences that would be needed to reach it.
    """

    def __init__(self, project: Project, percent: int) -> None:
        approved_sentences = filter_approved_sentences(project)
        scaled_deficit = (
            percent * approved_sentences.count() - 100 * approved_sentences.filter(spans=[]).count()
        )
        required_count = max(0, round(scaled_deficit / (100 - percent)))
        candidates = _list_confirmed_empty(project)
        selected_count = min(required_count, candidates.count())
        self.missing_count = required_count - selected_count
        self.sentences = candidates.none()
        # Hash order keeps the selection stable: a larger percentage or corpus only extends it.
        sort_keys = candidates.order_by("text_hash", "pk").values_list("text_hash", "pk")
        last_keys = sort_keys[selected_count - 1 : selected_count] if selected_count else ()
        for text_hash, pk in last_keys:  # none if sentences were removed since the count
            self.sentences = candidates.filter(
                Q(text_hash__lt=text_hash) | Q(text_hash=text_hash, pk__lte=pk)
            )


def _list_confirmed_empty(project: Project) -> QuerySet[Sentence]:
    """Return the sentences screened as empty, except by a paused worker.

    A sentence whose text is also approved is excluded, because the approval takes precedence.
    """
    approved_duplicates = filter_approved_sentences(project).filter(text_hash=OuterRef("text_hash"))
    return project.sentences.filter(
        ~Exists(approved_duplicates),
        state=State.SET_ASIDE,
        screened=Screened.EMPTY,
        screening__worker__paused_at=None,
    )
