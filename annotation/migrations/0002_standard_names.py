"""Rename models, columns, indexes and constraints. No stored value changes.

On PostgreSQL, every operation changes only the catalog, apart from revalidating one foreign key.
"""

from typing import Any

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState
from django.db.models import Q

# (old model name, old name, new name)
INDEX_RENAMES = [
    ("inconsistency", "most_affected", "inconsistency_by_affected"),
    ("sentence", "sentence_judged", "sentence_annotated"),
    ("sentence", "sentence_relating", "sentence_in_relation_pass"),
    ("suspect", "likeliest_suspect", "audit_finding_open_by_score"),
]
CONSTRAINT_RENAMES = [
    ("assignment", "assignment_ticket", "assignment_token"),
    ("assignment", "one_judgment_each", "unique_sentence_worker"),
    ("inconsistency", "one_inconsistency", "unique_inconsistency"),
    ("joinlink", "one_open_link", "unique_open_join_link"),
    ("lesson", "one_lesson", "unique_training_split"),
    ("member", "one_membership", "unique_membership"),
    ("modelversion", "one_in_use", "unique_model_in_use"),
    ("placement", "one_placement", "unique_export_split"),
    ("ruling", "one_ruling_in_force", "unique_active_ruling"),
    ("signature", "one_signature", "unique_signature"),
    ("statecount", "one_count", "unique_state_count"),
]
MODEL_RENAMES = {
    "Fix": "BulkEdit",
    "FixedSentence": "BulkEditEntry",
    "Lesson": "TrainingSplitAssignment",
    "Link": "AuthLink",
    "Piece": "Shard",
    "Placement": "ExportSplitAssignment",
    "Suspect": "AuditFinding",
    "Tally": "RateLimitCounter",
    "Visit": "StudySession",
}
# {new model name: {old field name: new field name}}
FIELD_RENAMES = {
    "assignment": {
        "ticket": "token",
        "dealt": "lease_sequence",
        "planted": "perturbed_spans",
        "planted_relations": "perturbed_relations",
        "relating": "in_relation_pass",
    },
    "attempt": {"pass_mark": "pass_threshold"},
    "auditfinding": {"approved": "approved_spans", "proposed": "proposed_spans"},
    "authlink": {"uses_left": "remaining_use_count"},
    "batch": {"bound": "error_bound"},
    "bulkedit": {"verdict": "decision", "size": "occurrence_count"},
    "bulkeditentry": {"before": "old_spans", "after": "new_spans"},
    "crowdmodel": {
        "learned": "parameters",
        "answers": "answer_count",
        "behind": "is_stale",
        "rested_at": "retrain_after",
    },
    "exercise": {"right": "expected_spans", "why": "explanation"},
    "goldanswer": {"right": "expected_spans", "right_relations": "expected_relations"},
    "group": {"taken": "assigned_count"},
    "inconsistency": {
        "labels": "label_counts",
        "untagged": "untagged_count",
        "affected": "affected_count",
    },
    "job": {
        "due_at": "lease_expires_at",
        "attempts": "attempt_count",
        "done": "done_count",
        "total": "total_count",
        "seconds_left": "remaining_seconds",
    },
    "joinlink": {"places": "capacity", "joined": "joined_count", "sentences": "sentence_limit"},
    "member": {
        "dealt": "lease_count",
        "answered": "answer_count",
        "allowance": "answer_limit",
        "next_gold": "next_gold_lease",
        "practised": "practice_count",
    },
    "modelversion": {
        "learner": "model_type",
        "base": "base_model",
        "corpus": "approved_count",
        "learned": "train_count",
        "held": "holdout_count",
        "spans_learned": "train_span_counts",
    },
    "project": {
        "learns": "auto_train",
        "learned_at": "trained_at",
        "answers_wanted": "required_answer_count",
        "extra_answers": "extra_answer_count",
        "gold_mark": "gold_threshold",
        "pass_mark": "pass_threshold",
        "screen_doubtful": "screen_uncertain",
        "relations_later": "separate_relation_pass",
    },
    "question": {"right": "expected_spans", "given": "submitted_spans"},
    "ruling": {"verdict": "decision"},
    "sentence": {
        "made": "generated_offsets",
        "doubt": "uncertainty",
        "relating": "in_relation_pass",
        "answers_due": "pending_answer_count",
        "seen": "is_reviewed",
        "related_by": "relation_model_number",
    },
    "shard": {"due_at": "lease_expires_at"},
    "studysession": {"answered_before": "previous_answer_count", "answered": "answer_count"},
    "trainingsplitassignment": {"learned": "is_training"},
}
COLUMN_RENAMES = [
    (model_name, old_name, new_name)
    for model_name, renames in FIELD_RENAMES.items()
    for old_name, new_name in renames.items()
]
RENAME_COLUMN = 'ALTER TABLE "annotation_{}" RENAME COLUMN "{}" TO "{}"'


class BatchedStateUpdate(migrations.SeparateDatabaseAndState):
    """Apply many state operations without rebuilding the model classes after each one.

    Rebuilding them would add several seconds to every installation and restore.
    """

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        vars(state).pop("apps", None)  # a cached property, which is rebuilt on its next access
        super().state_forwards(app_label, state)


class RenameUniqueConstraint(Operation):
    """Rename a unique constraint. Django would drop it and rebuild its index."""

    def __init__(self, model_name: str, old_name: str, new_name: str) -> None:
        self.model_name, self.old_name, self.new_name = model_name, old_name, new_name

    def describe(self) -> str:
        return f"Rename constraint {self.old_name} on {self.model_name} to {self.new_name}"

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        constraint = self._get_constraint(app_label, state, self.old_name).clone()
        constraint.name = self.new_name
        state.remove_constraint(app_label, self.model_name, self.old_name)
        state.add_constraint(app_label, self.model_name, constraint)

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        self._rename_constraint(app_label, schema_editor, from_state, self.old_name, self.new_name)

    def database_backwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        self._rename_constraint(app_label, schema_editor, from_state, self.new_name, self.old_name)

    def _get_constraint(self, app_label: str, state: ProjectState, name: str) -> Any:
        return state.models[app_label, self.model_name].get_constraint_by_name(name)

    def _rename_constraint(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        state: ProjectState,
        current_name: str,
        target_name: str,
    ) -> None:
        if schema_editor.connection.vendor == "postgresql":
            # Renaming the index also renames the constraint that it implements.
            schema_editor.execute(f'ALTER INDEX "{current_name}" RENAME TO "{target_name}"')
            return
        # On SQLite, a conditional constraint is an index, which cannot be renamed. Any other is
        # part of the table definition, and nothing looks up its name, so it is left as it is.
        constraint = self._get_constraint(app_label, state, current_name)
        if constraint.condition:
            model = state.apps.get_model(app_label, self.model_name)
            renamed_constraint = constraint.clone()
            renamed_constraint.name = target_name
            schema_editor.remove_constraint(model, constraint)
            schema_editor.add_constraint(model, renamed_constraint)


def build_foreign_key(target: str, related_name: str, **options: Any) -> Any:
    return models.ForeignKey(
        f"annotation.{target}", models.CASCADE, related_name=related_name, **options
    )


# Both databases update the indexes on a renamed column, but RenameField does not update their
# definitions in the migration state.
INDEX_DEFINITION_UPDATES = [
    migrations.RemoveIndex("inconsistency", "inconsistency_by_affected"),
    migrations.AddIndex(
        "inconsistency",
        models.Index(fields=["project", "-affected_count", "id"], name="inconsistency_by_affected"),
    ),
    migrations.RemoveIndex("job", "job_active"),
    migrations.AddIndex(
        "job",
        models.Index(
            fields=["lease_expires_at"],
            condition=Q(status__in=["queued", "running"]),
            name="job_active",
        ),
    ),
    migrations.RemoveIndex("sentence", "sentence_in_relation_pass"),
    migrations.AddIndex(
        "sentence",
        models.Index(
            fields=["project", "id"],
            condition=Q(in_relation_pass=True),
            name="sentence_in_relation_pass",
        ),
    ),
    migrations.RemoveConstraint("assignment", "assignment_token"),
    migrations.AddConstraint(
        "assignment",
        models.UniqueConstraint(
            fields=["worker", "token"], condition=Q(worker__isnull=False), name="assignment_token"
        ),
    ),
    migrations.RemoveConstraint("modelversion", "unique_model_in_use"),
    migrations.AddConstraint(
        "modelversion",
        models.UniqueConstraint(
            fields=["project", "model_type"], condition=Q(in_use=True), name="unique_model_in_use"
        ),
    ),
]
RELATED_NAME_UPDATES = [
    migrations.AlterField(model_name, field_name, field)
    for model_name, field_name, field in [
        ("auditfinding", "project", build_foreign_key("project", "audit_findings", db_index=False)),
        (
            "auditfinding",
            "sentence",
            models.OneToOneField(
                "annotation.sentence", models.CASCADE, related_name="audit_finding"
            ),
        ),
        ("authlink", "project", build_foreign_key("project", "auth_links", null=True)),
        ("authlink", "user", build_foreign_key("user", "auth_links", null=True)),
        ("bulkedit", "manager", build_foreign_key("member", "bulk_edits")),
        ("bulkedit", "project", build_foreign_key("project", "bulk_edits")),
        ("bulkedit", "ruling", build_foreign_key("ruling", "bulk_edits", null=True)),
        ("bulkeditentry", "bulk_edit", build_foreign_key("bulkedit", "entries")),
        ("bulkeditentry", "sentence", build_foreign_key("sentence", "bulk_edit_entries")),
        (
            "exportsplitassignment",
            "project",
            build_foreign_key("project", "export_splits", db_index=False, db_constraint=False),
        ),
        ("shard", "job", build_foreign_key("job", "shards")),
        ("studysession", "link", build_foreign_key("joinlink", "study_sessions")),
        ("studysession", "member", build_foreign_key("member", "study_sessions")),
        (
            "trainingsplitassignment",
            "project",
            build_foreign_key("project", "training_splits", db_index=False),
        ),
    ]
]


class Migration(migrations.Migration):
    dependencies = [("annotation", "0001_initial")]

    # Indexes and constraints come first: SQLite recreates them from the migration state, which
    # must still match the column names.
    operations = [
        *(
            migrations.RenameIndex(model_name, new_name=new_name, old_name=old_name)
            for model_name, old_name, new_name in INDEX_RENAMES
        ),
        *(RenameUniqueConstraint(*rename) for rename in CONSTRAINT_RENAMES),
        *(migrations.RenameModel(*rename) for rename in MODEL_RENAMES.items()),
        migrations.RenameField("bulkeditentry", "fix", "bulk_edit"),
        BatchedStateUpdate(
            database_operations=[
                migrations.RunSQL(
                    [RENAME_COLUMN.format(model, old, new) for model, old, new in COLUMN_RENAMES],
                    [RENAME_COLUMN.format(model, new, old) for model, old, new in COLUMN_RENAMES],
                )
            ],
            state_operations=[
                *(migrations.RenameField(*rename) for rename in COLUMN_RENAMES),
                *INDEX_DEFINITION_UPDATES,
                *RELATED_NAME_UPDATES,
            ],
        ),
    ]
