"""The Python names in the documentation of commit 45cd1da work as it shows.

The examples are strings that run in a subprocess, so refactoring tools do not rename their imports.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
BENCHMARKS = [
    *("ablation", "audit", "consensus", "consumers", "crosslingual", "effort", "formats", "gold"),
    *("journey", "learning", "peers", "pretag", "promising", "relations", "sampling", "scale"),
]

CONSENSUS_EXAMPLE = """
from annotation.core.consensus import Case, fit
from annotation.core.spans import Span

oslo = Span(10, 14, "LOC")
cases = [Case("I live in Oslo.", answers=[(1, [oslo]), (2, [oslo]), (3, [])])]
[verdict] = fit(cases, "en").judge(cases)
spans = [(span.start, span.end, span.label) for span in verdict.spans]
output = [spans, verdict.risk, verdict.reasons, verdict.unsure]
"""

SOURCE_EXAMPLE = r"""
import re
from argparse import Namespace

from annotation.core.spans import Span, snapped
from models_ml.suggesting.items import Source
from models_ml.suggesting.toolbox import relabelled


def propose(items, tools):
    found = (re.finditer(r"\bISO \d+", item.text) for item in items)
    spans = ([Span(*match.span(), "LAW", confidence=0.9) for match in own] for own in found)
    return [relabelled(own, tools.from_ontonotes) for own in spans]


SOURCE = Source("standards", propose)
Source("standards", propose, finds_names=True, enough=0.4, trust=2, unconfirmed={"rules": 0.5})
[spans] = propose([Namespace(text="See ISO 9001.")], Namespace(from_ontonotes={"LAW": "MISC"}))
spans += snapped("a ISO 9 b", [Span(1, 8, "LAW")])
output = [(span.start, span.end, span.label, span.confidence) for span in spans]
"""

TAGGER_EXAMPLE = """
from pathlib import Path

import torch
from transformers import BertConfig, BertForTokenClassification, BertTokenizer

from models_ml.tagger import load_tagger

# A local BERT in which each token's embedding is its class, instead of a download.
classes = {"[PAD]": 0, "[UNK]": 0, "[CLS]": 0, "[SEP]": 0, "[MASK]": 0, "Mira": 1, "Oslo": 2}
sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
labels = {0: "O", 1: "B-PER", 2: "B-LOC"}
torch.manual_seed(0)
config = BertConfig(vocab_size=len(classes), num_hidden_layers=1, id2label=labels, **sizes)
model = BertForTokenClassification(config)
model.bert.embeddings.word_embeddings.weight.data = torch.eye(16)[list(classes.values())]
model.classifier.weight.data = torch.eye(16)[:3]
model.save_pretrained("model")
vocabulary = {token: index for index, token in enumerate(classes)}
BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained("model")

tagger = load_tagger(str(Path("model").resolve()), Path("cache"), device="auto")
[spans] = tagger.tag(["Mira left Oslo."])
output = [tagger.labels, [(span.start, span.end, span.label) for span in spans]]
"""


def run_example(code, directory):
    """Run the code in the directory, and return its variable `output`."""
    command = [sys.executable, "-c", f"{code}\nimport json\nprint(json.dumps(output))"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])


def test_consensus_example(tmp_path):
    spans, risk, reasons, is_uncertain = run_example(CONSENSUS_EXAMPLE, tmp_path)
    assert spans == [[10, 14, "LOC"]]
    assert 0 < risk < 1
    assert all(isinstance(reason, str) for reason in reasons)
    assert isinstance(is_uncertain, bool)


def test_source_example(tmp_path):
    assert run_example(SOURCE_EXAMPLE, tmp_path) == [[4, 12, "MISC", 0.9], [2, 7, "LAW", None]]


def test_tagger_example(tmp_path):
    labels, spans = run_example(TAGGER_EXAMPLE, tmp_path)
    assert (labels, spans) == (["PER", "LOC"], [[0, 4, "PER"], [10, 14, "LOC"]])


@pytest.mark.parametrize("name", BENCHMARKS)
def test_benchmark_command_exists(name):
    path = REPOSITORY_ROOT / "benchmarks" / name
    assert path.with_suffix(".py").is_file() or (path / "__main__.py").is_file()
