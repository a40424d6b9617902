"""The entity-aware classifier of Tang, Su and Wang (2024), on any encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from models_ml.inference.engine import FloatArray, iter_batches
from models_ml.inference.pretrained import TrainableModel, load_encoder
from models_ml.inference.resolver import resolve_model
from models_ml.relations.encoding import ArchitectureConfig, EncodedPair, encode_pair
from models_ml.relations.pairs import EntityPair, RelationExample
from models_ml.training import trainer
from models_ml.training.trainer import Hyperparameters, TrainingContext, pad_sequences

HYPERPARAMETERS = Hyperparameters(epoch_count=4)
_KERNEL_SIZE, _CHANNEL_COUNT = 2, 20
_MAX_DISTANCE, _POSITION_EMBEDDING_SIZE = 32, 25
_HEAD_FILENAME = "head.safetensors"
_MAX_BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}


class _ClassificationHead(nn.Module):
    """Maps the encoder's hidden states to a logit for each class.

    The submodule names, including "first" and "second", are state dict keys in stored models and
    must not change.
    """

    def __init__(
        self, hidden_size: int, class_count: int, architecture: ArchitectureConfig
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.distance = nn.ModuleDict(
            {
                name: nn.Embedding(2 * _MAX_DISTANCE + 1, _POSITION_EMBEDDING_SIZE)
                for name in ("first", "second")
            }
        )
        self.cnn = nn.Conv1d(
            hidden_size + architecture.positions * 2 * _POSITION_EMBEDDING_SIZE,
            _CHANNEL_COUNT,
            _KERNEL_SIZE,
        )
        self.dropout = nn.Dropout(architecture.dropout)
        self.scores = nn.Linear(
            hidden_size * (1 + 2 * architecture.entity) + architecture.cnn * _CHANNEL_COUNT,
            class_count,
        )

    def forward(
        self, hidden_states: Tensor, mask: Tensor, first_range: Tensor, second_range: Tensor
    ) -> Tensor:
        positions = torch.arange(hidden_states.shape[1], device=hidden_states.device)
        distances = {
            name: (positions - token_range[:, :1]).clamp(max=0)
            + (positions - token_range[:, 1:] + 1).clamp(min=0)
            for name, token_range in (("first", first_range), ("second", second_range))
        }
        vectors = [hidden_states[:, 0]]
        if self.architecture.entity:
            for distance in distances.values():
                entity_mask = (distance == 0).unsqueeze(-1)
                vectors.append((hidden_states * entity_mask).sum(1) / entity_mask.sum(1))
        if self.architecture.cnn:
            vectors.append(self._apply_convolution(hidden_states, mask, distances))
        logits: Tensor = self.scores(self.dropout(torch.cat(vectors, dim=-1)))
        return logits

    def _apply_convolution(
        self, hidden_states: Tensor, mask: Tensor, distances: dict[str, Tensor]
    ) -> Tensor:
        inputs = [hidden_states]
        if self.architecture.positions:
            for name, distance in distances.items():
                inputs.append(
                    self.distance[name](
                        distance.clamp(-_MAX_DISTANCE, _MAX_DISTANCE) + _MAX_DISTANCE
                    )
                )
        features: Tensor = self.cnn(torch.cat(inputs, dim=-1).transpose(1, 2)).relu()
        return (features * mask[:, None, _KERNEL_SIZE - 1 :]).amax(dim=-1)


class RelationNetwork(nn.Module):
    """An encoder with an entity-aware classification head.

    The attribute names `encoder` and `head` are state dict keys in training checkpoints and must
    not change.
    """

    base_model_prefix = "encoder"

    def __init__(
        self,
        base_model: TrainableModel,
        class_names: Sequence[str],
        architecture: ArchitectureConfig,
    ) -> None:
        super().__init__()
        self._base_model = base_model
        self._class_names = list(class_names)
        self._architecture = architecture
        self.encoder: Any = base_model.model
        self.head = _ClassificationHead(
            base_model.model.config.hidden_size, len(class_names), architecture
        )

    @classmethod
    def from_encoder(
        cls,
        name_or_directory: str,
        class_names: Sequence[str],
        architecture: ArchitectureConfig,
        seed: int = 0,
    ) -> RelationNetwork:
        """Create a network with a pretrained encoder and a randomly initialized head."""
        trainer.configure_torch(seed)
        return cls(
            load_encoder(resolve_model(name_or_directory, as_encoder=True)),
            class_names,
            architecture,
        )

    @classmethod
    def from_directory(
        cls,
        model_directory: Path,
        class_names: Sequence[str],
        architecture: ArchitectureConfig,
        device: str,
    ) -> RelationNetwork:
        """Load a network that `save` wrote, and move it to `device`."""
        network = cls.from_encoder(str(model_directory), class_names, architecture)
        load_model(network.head, model_directory / _HEAD_FILENAME)
        return network.to(device)

    def save(self, output_directory: Path) -> None:
        """Write the encoder, its tokenizer and the head to `output_directory`."""
        self._base_model.save(output_directory)
        save_model(self.head, str(output_directory / _HEAD_FILENAME))

    def forward(self, encoded_pairs: Sequence[EncodedPair]) -> Tensor:
        device = self.encoder.device
        ids = pad_sequences(
            (encoded_pair.ids for encoded_pair in encoded_pairs),
            self._base_model.window_tokenizer.pad_id,
            device,
        )
        mask = pad_sequences(
            ([1] * len(encoded_pair.ids) for encoded_pair in encoded_pairs), 0, device
        )
        first_range, second_range = torch.tensor(
            [encoded_pair[1:] for encoded_pair in encoded_pairs], device=device
        ).unbind(1)
        hidden_states = self.encoder(input_ids=ids, attention_mask=mask)[0]
        logits: Tensor = self.head(hidden_states, mask, first_range, second_range)
        return logits

    def fit(
        self,
        examples: Sequence[RelationExample],
        context: TrainingContext,
        hyperparameters: Hyperparameters = HYPERPARAMETERS,
    ) -> None:
        """Fine-tune the network on `examples`."""
        encoded_pairs = self.encode_pairs([pair for pair, _ in examples])
        class_indexes = [self._class_names.index(class_name) for _, class_name in examples]

        def compute_loss(batch: list[int]) -> Tensor:
            targets = torch.tensor([class_indexes[index] for index in batch], device=context.device)
            return nn.functional.cross_entropy(
                self([encoded_pairs[index] for index in batch]), targets
            )

        lengths = [len(encoded_pair.ids) for encoded_pair in encoded_pairs]
        trainer.run_training_loop(
            self, lengths, compute_loss, self._class_names, hyperparameters, context
        )

    def predict_probabilities(self, pairs: Sequence[EntityPair]) -> FloatArray:
        """Return the probability of each class for each of `pairs`."""
        encoded_pairs, device = self.encode_pairs(pairs), self.eval().encoder.device.type
        probabilities = np.empty((len(encoded_pairs), len(self._class_names)), np.float32)
        with torch.no_grad(), trainer.create_autocast(device):
            for batch in iter_batches(
                [len(encoded_pair.ids) for encoded_pair in encoded_pairs], _MAX_BATCH_TOKENS[device]
            ):
                logits = self([encoded_pairs[index] for index in batch]).float()
                probabilities[batch] = logits.softmax(dim=-1).cpu().numpy()
        return probabilities

    def encode_pairs(self, pairs: Sequence[EntityPair]) -> list[EncodedPair]:
        """Return the encoder input for each of `pairs`."""
        return [
            encode_pair(pair, self._base_model.window_tokenizer, self._architecture)
            for pair in pairs
        ]
