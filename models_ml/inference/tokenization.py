"""Tokenizes text into sequences that fit a model's input length."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from models_ml.inference.engine import Engine, FloatArray, run_sequences
from models_ml.inference.windows import Window, collapse_long_runs, compute_windows

Offsets = list[tuple[int, int]]


class WindowTokenizer:
    """A tokenizer that splits long texts into overlapping windows.

    `max_sequence_length` includes special tokens.
    """

    def __init__(self, backend: Tokenizer, max_sequence_length: int, pad_id: int) -> None:
        self.backend = backend
        self.max_sequence_length = max_sequence_length
        self.pad_id = pad_id
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # a literal "[SEP]" in a text is not a special token
        # Special tokens vary by model: [CLS] and [SEP], <s> and </s>, or none.
        probe = backend.encode("a")
        content_indexes = [
            index for index, sequence_id in enumerate(probe.sequence_ids) if sequence_id is not None
        ]
        self.prefix_ids: list[int] = probe.ids[: content_indexes[0]]
        self.suffix_ids: list[int] = probe.ids[content_indexes[-1] + 1 :]

    def plan_windows(self, token_count: int) -> list[Window]:
        """Return windows that cover `token_count` tokens and leave space for special tokens."""
        return compute_windows(
            token_count, self.max_sequence_length - len(self.prefix_ids) - len(self.suffix_ids)
        )

    def run_model(self, texts: Sequence[str], engine: Engine) -> list[tuple[Offsets, FloatArray]]:
        """Return the token offsets and the engine's output for each of `texts`."""
        prefix_length = len(self.prefix_ids)
        encodings = [self.backend.encode(text, add_special_tokens=False) for text in texts]
        collapsed = [collapse_long_runs(encoding.ids) for encoding in encodings]
        sequences, output_slices = [], []
        for text_index, (ids, _) in enumerate(collapsed):
            for start, end, keep_start, keep_end in self.plan_windows(len(ids)):
                sequences.append(self.prefix_ids + ids[start:end] + self.suffix_ids)
                output_slices.append(
                    (
                        text_index,
                        slice(prefix_length + keep_start - start, prefix_length + keep_end - start),
                    )
                )
        outputs_by_text: list[list[FloatArray]] = [[] for _ in texts]
        for (text_index, output_slice), output in zip(
            output_slices, run_sequences(engine, sequences, self.pad_id), strict=True
        ):
            outputs_by_text[text_index].append(output[output_slice])
        return [
            (
                encoding.offsets,
                np.concatenate(outputs or [np.empty((0, 1), np.float32)])[output_indexes],
            )
            for encoding, outputs, (_, output_indexes) in zip(
                encodings, outputs_by_text, collapsed, strict=True
            )
        ]
