"""The storage phase of a load: writes validated records and rolls them back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import Exists, OuterRef

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.records import Record, get_content_key, has_derived_id, hash_text
from annotation.db.bulk import update_rows
from annotation.models import Assignment, Event, Project, Sentence, State
from annotation.models.queries.sentences import fetch_sentences_by_key, fetch_texts_by_hash
from annotation.workflow.corpus import mentions
from annotation.workflow.corpus.queries import fetch_last_sentence_id
from annotation.workflow.loading import imported_answers
from annotation.workflow.loading.insertion import insert_sentences
from annotation.workflow.loading.merge import RecordMerge
from annotation.workflow.locks import lock_rows

_ROLLBACK_BATCH_SIZE = 2_000


class RecordWriter:
    """Stores one chunk of records in the caller's transaction."""

    def __init__(
        self, project: Project, job_id: int, counters: ReportCounters, *, load_as: str
    ) -> None:
        self._project, self._job_id, self._counters = project, job_id, counters
        self._is_approved, self._is_gold = load_as in ("approved", "gold"), load_as == "gold"
        self.added_records: list[Record] = []
        self.conflicts: list[Record] = []
        self.paired_count = 0  # Sentences stored with a new translation or translation spans.
        self._untranslated_texts: set[str] = set()  # Existing texts without a translation.

    def store(self, records: Sequence[Record]) -> None:
        """Insert the new `records` and merge the others into their existing sentences."""
        existing, duplicates = [], []
        identities: set[object] = set()
        for record, pk in zip(records, self._find_sentence_ids(records), strict=True):
            identity = get_content_key(record) if record.id is None else str(record.id)
            if pk is not None:
                existing.append((pk, record))
            elif identity in identities:
                duplicates.append(record)
            else:
                identities.add(identity)
                if record.id is not None:
                    identities.add(get_content_key(record))
                self.added_records.append(record)
        translated_records = [record for record in self.added_records if record.translation]
        self.paired_count += len(translated_records)
        self._counters[ReportCounter.BESIDE_UNTRANSLATED] += sum(
            record.text in self._untranslated_texts for record in translated_records
        )
        insert_sentences(
            self._project,
            self._job_id,
            self.added_records,
            approved=self._is_approved,
            gold=self._is_gold,
        )
        existing += self._match_existing(duplicates)
        answered = (
            self._match_existing([record for record in self.added_records if record.answers])
            + existing
        )
        answers_by_id = [(pk, record.answers) for pk, record in answered if record.answers]
        self._merge_existing(
            existing,
            imported_answers.store_imported_answers(self._project, answers_by_id, self._counters),
        )

    def _match_existing(self, records: Sequence[Record]) -> list[tuple[int, Record]]:
        pairs = zip(self._find_sentence_ids(records), records, strict=True)
        return [(pk, record) for pk, record in pairs if pk is not None]

    def _find_sentence_ids(self, records: Sequence[Record]) -> list[int | None]:
        """Return the id of the existing sentence for each record, or None."""
        keys = [str(record.id) for record in records if record.id is not None]
        by_key = {row.key: row.id for row in fetch_sentences_by_key(self._project, keys)}
        hashes = {
            hash_text(record.text)
            for record in records
            if record.id is None or has_derived_id(record)
        }
        rows = fetch_texts_by_hash(self._project, list(hashes))
        any_by_content, keyless_by_content = {}, {}
        for pk, key, text, translation in sorted(rows, reverse=True):  # The lowest id wins.
            content_key = text, translation.text if translation else None
            any_by_content[content_key] = pk
            if translation is None:
                self._untranslated_texts.add(text)
            if key is None:
                keyless_by_content[content_key] = pk
        any_by_content.update(keyless_by_content)

        def find_sentence_id(record: Record) -> int | None:
            if record.id is None:
                return any_by_content.get(get_content_key(record))
            pk: int | None = by_key.get(str(record.id))
            if pk is None and has_derived_id(record):
                return keyless_by_content.get(get_content_key(record))
            return pk

        return list(map(find_sentence_id, records)) if rows or by_key else [None] * len(records)

    def _merge_existing(
        self, existing: list[tuple[int, Record]], import_result: imported_answers.AnswerImportResult
    ) -> None:
        sentences = lock_rows(Sentence.objects.all()).in_bulk({pk for pk, _ in existing})
        changes: defaultdict[int, set[str]] = defaultdict(set)
        for pk, record in existing:
            merge = RecordMerge(
                sentences[pk], record, approved=self._is_approved, gold=self._is_gold
            )
            if merge.changed_fields:
                changes[pk] |= merge.changed_fields
            self.paired_count += "translation" in merge.changed_fields
            is_updated = bool(merge.changed_fields) or pk in import_result.updated_ids
            has_conflict = merge.has_conflict or pk in import_result.conflicting_ids
            self._counters[ReportCounter.UPDATED] += is_updated
            if has_conflict:
                self.conflicts.append(record)
                self._counters[ReportCounter.CONFLICTS] += 1
            if not is_updated and not has_conflict:
                self._counters[ReportCounter.ALREADY_KNOWN] += 1
        if changes:
            changed_sentences = [sentences[pk] for pk in changes]
            update_rows(Sentence, sorted(set().union(*changes.values())), changed_sentences)
            approved = [
                sentence
                for sentence in changed_sentences
                if changes[sentence.pk] & {"spans", "relations"}
            ]
            mentions.rebuild_mentions(self._project, approved)


def iter_rollback_ranges(after_id: int) -> Iterable[tuple[int, int]]:
    """Yield inclusive id ranges that cover all sentences with an id above `after_id`."""
    for first_id in range(after_id + 1, fetch_last_sentence_id() + 1, _ROLLBACK_BATCH_SIZE):
        yield first_id, first_id + _ROLLBACK_BATCH_SIZE - 1


def delete_unused_sentences(job_id: int, id_range: tuple[int, int]) -> int:
    """Delete the sentences that job `job_id` added in `id_range`, and return the count.

    Sentences that are queued, assigned, batched, excluded or have events are kept.
    """
    unused = Sentence.objects.filter(
        ~Exists(Event.objects.filter(sentence=OuterRef("pk"))),
        ~Exists(Assignment.objects.filter(sentence=OuterRef("pk"))),  # Gold is never queued.
        pk__range=id_range,
        load_job_id=job_id,
        queued=False,
        batch=None,
    ).exclude(state=State.EXCLUDED)
    locked_ids = list(lock_rows(unused, exclusive=True).values_list("pk", flat=True))
    Sentence.objects.filter(pk__in=locked_ids).only("pk").delete()
    return len(locked_ids)
