"""Converts approved sentences to training examples."""

from collections.abc import Sequence
from itertools import batched

from annotation.core.spans import filter_outermost_spans
from annotation.models import Project, Sentence
from annotation.workflow.jobs.runner import Run
from annotation.workflow.training import datasets
from models_ml.suggesting import ModelRegistry, build_examples
from models_ml.training.types import Example
from tasks.pretagging.inference import build_item

_SENTENCE_BATCH_SIZE = 256


def build_examples_with_evidence(
    run: Run, registry: ModelRegistry, sentences: Sequence[Sentence]
) -> list[Example]:
    """Return an example for each sentence, with the spans of the untrained sources.

    Store newly computed links and model spans, and advance the job's progress by `len(sentences)`.
    """
    examples = []
    for chunk in batched(sentences, _SENTENCE_BATCH_SIZE, strict=False):
        items = [build_item(run.project, sentence) for sentence in chunk]
        changed_sentences = []
        for sentence, item, example in zip(
            chunk, items, build_examples(items, registry), strict=True
        ):
            examples.append(example._replace(spans=filter_outermost_spans(sentence.spans)))
            if (sentence.links, sentence.model_spans) != (item.links, item.model_spans):
                sentence.links, sentence.model_spans = item.links, item.model_spans
                changed_sentences.append(sentence)
        datasets.cache_source_predictions(run.project, changed_sentences)
        run.advance(len(chunk))
    return examples


def build_examples_without_evidence(
    project: Project, sentences: Sequence[Sentence]
) -> list[Example]:
    """Return an example for each sentence, without running any source."""
    language = project.language
    return [
        Example(
            sentence.text, sentence.language or language, {}, filter_outermost_spans(sentence.spans)
        )
        for sentence in sentences
    ]
