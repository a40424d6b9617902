"""Django models, grouped into one module per feature."""

from annotation.models.accounts import ApiToken, AuthLink, RateLimitCounter, User
from annotation.models.assignments import Answer, Assignment, CrowdModel, GoldAnswer, Screening
from annotation.models.audit import AuditFinding
from annotation.models.indexes import StateCount, TextIndex
from annotation.models.jobs import Job, Shard
from annotation.models.join_links import JoinLink, StudySession
from annotation.models.mentions import Mention, RelationMention
from annotation.models.onboarding import Attempt, Exercise, Guidelines, Question
from annotation.models.projects import Group, Member, Project, QueueOrder, Role
from annotation.models.releases import Release
from annotation.models.review import Batch, BatchEntry, Event
from annotation.models.rulings import BulkEdit, BulkEditEntry, Decision, Inconsistency, Ruling
from annotation.models.sentences import Screened, Sentence, Signature, State
from annotation.models.splits import ExportSplitAssignment, TrainingSplitAssignment
from annotation.models.training import ModelType, ModelVersion

__all__ = [
    "Answer",
    "ApiToken",
    "Assignment",
    "Attempt",
    "AuditFinding",
    "AuthLink",
    "Batch",
    "BatchEntry",
    "BulkEdit",
    "BulkEditEntry",
    "CrowdModel",
    "Decision",
    "Event",
    "Exercise",
    "ExportSplitAssignment",
    "GoldAnswer",
    "Group",
    "Guidelines",
    "Inconsistency",
    "Job",
    "JoinLink",
    "Member",
    "Mention",
    "ModelType",
    "ModelVersion",
    "Project",
    "Question",
    "QueueOrder",
    "RateLimitCounter",
    "RelationMention",
    "Release",
    "Role",
    "Ruling",
    "Screened",
    "Screening",
    "Sentence",
    "Shard",
    "Signature",
    "State",
    "StateCount",
    "StudySession",
    "TextIndex",
    "TrainingSplitAssignment",
    "User",
]
