"""Maps, adds or rejects a file's labels and relation types that are not in the scheme."""

from collections import Counter
from collections.abc import Collection, Iterable
from unicodedata import normalize

from msgspec.structs import replace

from annotation.core.counters import ReportCounters
from annotation.core.errors import InputError, format_parameter
from annotation.core.records import Record, WorkerAnswer
from annotation.core.scheme import Label, RelationType, Scheme, normalize_scheme
from annotation.formats.label_mapping import RELATION_PREFIX, LabelMapping, NameMap

MAX_UNKNOWN_NAMES = 100


class NameMapper:
    """Maps either labels or relation types to the names in the scheme.

    In the user's map, `prefix` marks the names that this mapper handles.
    """

    def __init__(
        self,
        scheme_names: list[str],
        user_map: NameMap,
        add_missing: bool | Collection[str],
        prefix: str = "",
    ) -> None:
        self.scheme_names, self.user_map, self.prefix = scheme_names, user_map, prefix
        self.passthrough_names = {None, *scheme_names} - user_map.keys()
        self.counts = Counter[str]()  # occurrences of each name not in `passthrough_names`
        self.unknown_locations: dict[str, str] = {}  # name -> location of its first use
        self.added_names: list[str] = []
        self.mapping: dict[str, str | None] = {}
        self._add_missing = add_missing
        self._names_by_folded = {_fold_name(name): name for name in scheme_names}

    @property
    def can_add(self) -> bool:
        """Whether missing names of this type may be added to the scheme."""
        if isinstance(self._add_missing, bool):
            return self._add_missing
        return any(name.startswith(self.prefix) for name in self._add_missing)

    def get_target(self, name: str) -> str | None:
        """Return the name that `name` maps to, or None if it is dropped."""
        return self.mapping.get(name, name)

    def register_name(self, name: str, location: str) -> None:
        """Map, add or record as unknown the `name` that is first used at `location`."""
        requested_name = self.user_map.get(name, name)
        target = requested_name and self._names_by_folded.get(_fold_name(requested_name))
        if requested_name and not target:
            if self._add_missing is True or (
                self._add_missing and self.prefix + requested_name in self._add_missing
            ):
                target = "_".join(normalize("NFC", requested_name).split())
                self._names_by_folded[_fold_name(requested_name)] = target
                self.added_names.append(target)
            else:
                target = requested_name
                self.unknown_locations[requested_name] = location
        if target != name:
            self.mapping[name] = target

    def format_unknown_names(self, noun: str) -> str:
        """Return a message that lists the unknown names, or "" if there are none."""
        if not self.unknown_locations:
            return ""
        name_list = "; ".join(
            f"{name[:70]!r} (first in {location})"
            for name, location in self.unknown_locations.items()
        )
        scheme_names = ", ".join(self.scheme_names) or "none"
        return f"The scheme lacks these {noun}: {name_list}. It has {scheme_names}. "


class LabelMapper:
    """Maps the labels and relation types of records to a scheme."""

    def __init__(
        self, scheme: Scheme, label_map: NameMap, add_missing: bool | Collection[str]
    ) -> None:
        """`add_missing` is whether to add names that are unknown after mapping, or which ones."""
        user_mapping = LabelMapping.from_dict(label_map)
        self.entities = NameMapper(scheme.label_names, user_mapping.labels, add_missing)
        self.relations = NameMapper(
            scheme.relation_names, user_mapping.relation_types, add_missing, RELATION_PREFIX
        )
        self._scheme = scheme
        self._relabelling = LabelMapping(self.entities.mapping, self.relations.mapping)

    @property
    def unknown_count(self) -> int:
        """The number of unknown labels and relation types."""
        return len(self.entities.unknown_locations) + len(self.relations.unknown_locations)

    @property
    def encountered_names(self) -> list[str]:
        """The names that needed mapping so far, in the form of the keys of a label map."""
        return [*self.entities.counts, *(RELATION_PREFIX + name for name in self.relations.counts)]

    def needs_mapping(self, record: Record) -> bool:
        """Return whether `record` has a label or relation type that is remapped or unknown."""
        labels, relation_types = self.entities.passthrough_names, self.relations.passthrough_names
        for annotated in _list_record_and_answers(record):
            for span in annotated.spans or ():
                if span.label not in labels:
                    return True
            for relation in annotated.relations or ():
                if relation.label not in relation_types:
                    return True
        return False

    def map_record(self, record: Record, location: str, counters: ReportCounters) -> None:
        """Count and map the names in `record`, in place. `location` is for error messages."""
        for annotated in _list_record_and_answers(record):
            self._count_names(
                self.entities, (span.label for span in annotated.spans or ()), location
            )
            self._count_names(
                self.relations, (relation.label for relation in annotated.relations or ()), location
            )
        self._relabelling.apply(record, counters)

    def guess_label(self, label: str) -> str | None:
        """Return the scheme label that `label` probably corresponds to, or None."""
        return self._scheme.find_label(label, self.entities.counts)

    def reject_unknown_names(self) -> None:
        """Raise InputError if any label or relation type is unknown."""
        if not self.unknown_count:
            return
        labels = self.entities.unknown_locations
        guesses = [f"{name}={guess}" for name in labels if (guess := self.guess_label(name))]
        drop_description = "a label's spans" if labels else "a type's relations"
        raise InputError(
            self.entities.format_unknown_names("labels")
            + self.relations.format_unknown_names("relation types")
            + f"Map them with {format_parameter('label_map', ','.join(guesses) or 'FROM=TO')} "
            f"(FROM= drops {drop_description}), add them with {format_parameter('add_labels')}, "
            f"or load only the text with {format_parameter('load_as', 'text')}."
        )

    def _count_names(self, mapper: NameMapper, names: Iterable[str | None], location: str) -> None:
        for name in names:
            if name is not None and name not in mapper.passthrough_names:
                if name not in mapper.counts:
                    mapper.register_name(name, location)
                    self._validate_limits()
                mapper.counts[name] += 1

    def _validate_limits(self) -> None:
        if self.unknown_count >= MAX_UNKNOWN_NAMES:
            self.reject_unknown_names()
        labels = *self._scheme.labels, *map(Label, self.entities.added_names)
        relations = *self._scheme.relations, *map(RelationType, self.relations.added_names)
        normalize_scheme(replace(self._scheme, labels=labels, relations=relations))


def _list_record_and_answers(record: Record) -> tuple[Record | WorkerAnswer, ...]:
    return record, *(record.answers or ())


def _fold_name(name: str) -> str:
    return "_".join(normalize("NFC", name).casefold().split())
