"""Response schemas of pre-tagging."""

from typing import Self

from msgspec import Struct, field

from annotation.workflow.pretagging import relations


class RelationOverviewResponse(Struct):
    """The progress of relation annotation in a project."""

    is_in_first_pass: bool = field(name="with_entities")
    # Approved sentences eligible for the relation pass.
    unannotated_count: int = field(name="unjudged")
    relation_pass_count: int = field(name="in_later_pass")
    open_diff_count: int = field(name="open_diffs")
    approved_counts: dict[str, int] = field(name="approved")  # by relation type
    model_number: int | None = field(name="model")  # the active version

    @classmethod
    def from_result(cls, result: relations.RelationOverview) -> Self:
        return cls(
            is_in_first_pass=result.is_in_first_pass,
            unannotated_count=result.unannotated_count,
            relation_pass_count=result.relation_pass_count,
            open_diff_count=result.open_diff_count,
            approved_counts=result.approved_counts,
            model_number=result.model_number,
        )
