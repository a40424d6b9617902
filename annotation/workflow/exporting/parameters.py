"""The options of an export: their choices and their stored form."""

from msgspec import field

from annotation.core.text.tokenization import TokenUnit
from annotation.formats import FORMATS, WRITERS
from annotation.formats.io.types import Capability, TagStyle
from annotation.workflow.jobs.payloads import Payload

# Form choices: each value with its display name, the default first.
EXPORT_FORMATS = {name: FORMATS[name].title for name in ("conll", "jsonl", *WRITERS)}
RELATION_FORMAT_TITLES = [
    FORMATS[name].title for name in WRITERS if Capability.RELATIONS in WRITERS[name].capabilities
]
TAG_SCHEMES = {"iob2": "IOB2", "bioes": "BIOES"}
STAGES = {
    "approved": "Approved sentences",
    "consensus": "All with answers, as the workers' consensus",
    "suggested": "Not yet approved, with suggestions",
}
KEPT_DIFF_MODES = {"list": "In a list of their own", "label": "Also as the label DIFF"}
TOKEN_UNITS = {"word": "Words", "morpheme": "Morphemes (Korean)", "char": "Characters"}
DEFAULT_SPLIT, NO_SPLIT = "8:1:1", "none"


class ExportParams(Payload, kw_only=True):
    """The parameters of an export job."""

    format: str  # a key of EXPORT_FORMATS
    stage: str  # a key of STAGES
    split: str  # a ratio, or NO_SPLIT
    token_unit: TokenUnit = field(name="tokens")
    kept_diff_mode: str = field(name="diff")  # a key of KEPT_DIFF_MODES
    tag_scheme: str = field(name="tags")  # a key of TAG_SCHEMES
    # The target percentage of sentences without entities.
    empty_percent: int = field(default=0, name="empty")

    @property
    def is_split(self) -> bool:
        """Whether the corpus is split into train, valid and test."""
        return self.split != NO_SPLIT

    @property
    def tag_style(self) -> TagStyle:
        """The token unit and tag scheme, for the formats that tag tokens."""
        return TagStyle(self.token_unit, self.tag_scheme == "bioes")
