"""A fine-tuned encoder, run on the same engines as any other tagger."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from annotation.core.spans import Span, snapped
from annotation.core.text.tokenization import Token
from models_ml import child_process
from models_ml.tagger import load_tagger
from models_ml.training.features import Word, iter_korean_morphemes
from models_ml.training.types import OUTSIDE, Example, Prediction, ProgressCallback

_CACHE_DIRECTORY_NAME = "converted"  # inside the model directory, so it is deleted with the model
# Kiwi's tags for particles, endings, the copula and verb suffixes
_KOREAN_SUFFIX_TAGS = ("J", "E", "VCP", "XSV")


def train_bert(
    examples: Sequence[Example],
    output_directory: Path,
    on_progress: ProgressCallback,
    request: child_process.FineTuningRequest,
) -> None:
    """Fine-tune `request.base_model` on `examples` in a child process."""
    child_process.run_fine_tuning(
        __name__,
        [(example.text, example.spans) for example in examples],
        output_directory,
        request,
        on_progress,
    )


class BertTagger:
    """A fine-tuned tagger, loaded from `model_directory`."""

    weight_factor = 1.25  # it generalizes better to text that differs from the approved sentences

    def __init__(self, model_directory: Path, device: str) -> None:
        self._tagger = load_tagger(
            str(model_directory), model_directory / _CACHE_DIRECTORY_NAME, device
        )
        self._tag_columns = {
            f"{'B' if tag.is_start else 'I'}-{tag.label}" if tag.label else OUTSIDE: column
            for column, tag in enumerate(self._tagger.tags)
        }

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """Return a prediction for each example, with Korean particles removed from spans."""
        predictions = [
            Prediction(spans, offsets, self._tag_columns, probabilities)
            for spans, offsets, probabilities in self._tagger.iter_predictions(
                [example.text for example in examples]
            )
        ]
        for example, prediction, words in zip(
            examples, predictions, iter_korean_morphemes(examples), strict=True
        ):
            if words:
                trimmed_spans = (
                    _strip_particle(span, prediction.units, words) for span in prediction.spans
                )
                prediction.spans = snapped(example.text, trimmed_spans)
        return predictions


def _strip_particle(span: Span, tokens: Sequence[Token], words: Sequence[Word]) -> Span:
    """Trim a particle that shares the span's last subword token with a Korean name."""
    last_token_start = max(start for start, _ in tokens if start < span.end)
    for start, _, tag in words:
        if max(last_token_start, span.start) < start < span.end and tag.startswith(
            _KOREAN_SUFFIX_TAGS
        ):
            return replace(span, end=start)
    return span


def _train_in_child_process() -> None:
    from models_ml.training.finetuning import fine_tune_tagger
    from models_ml.training.trainer import open_training_context

    with open_training_context(list[tuple[str, list[Span]]]) as arguments:
        annotated_texts, base_model, output_directory, context = arguments
        fine_tune_tagger(annotated_texts, base_model, context).save(output_directory)


if __name__ == "__main__":
    _train_in_child_process()
