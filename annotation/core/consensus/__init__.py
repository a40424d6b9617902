"""Aggregation of a sentence's answers into consensus spans. See docs/quality.md."""

from annotation.core.consensus.model import ConsensusModel, fit
from annotation.core.consensus.types import RISK_THRESHOLD, Case, ConsensusResult

__all__ = ["RISK_THRESHOLD", "Case", "ConsensusModel", "ConsensusResult", "fit"]
