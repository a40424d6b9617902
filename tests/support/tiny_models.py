"""Tiny taggers with known predictions, saved in the transformers format."""

from functools import partial

import torch
from transformers import BertConfig, BertForTokenClassification, BertTokenizer

from models_ml.conversion import cache
from models_ml.conversion.onnx_export import convert_model
from models_ml.inference.resolver import resolve_model
from models_ml.tagger import load_tagger

SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
LEXICON = {
    "Oslo": "B-LOC",
    "Mira": "B-PER",
    "Tor": "B-PER",
    "##vik": "B-PER",
    "中": "B-LOC",
    "韩": "B-LOC",
    "so": "O",
    "left": "O",
}


def save_model(directory, lexicon=LEXICON, lower_case=False):
    """Save a BERT that gives each subword its tag in `lexicon`, and O to any other."""
    subwords = [*SPECIAL_TOKENS, *lexicon]
    classes = list(dict.fromkeys(["O", *lexicon.values()]))
    config = BertConfig(
        vocab_size=len(subwords),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=64,
        id2label=dict(enumerate(classes)),
    )
    torch.manual_seed(0)
    model = BertForTokenClassification(config)
    # A subword's embedding is its one-hot class; the random layer is too weak to change it.
    class_indexes = [classes.index(lexicon.get(subword, "O")) for subword in subwords]
    model.bert.embeddings.word_embeddings.weight.data = torch.eye(16)[class_indexes]
    model.classifier.weight.data = torch.eye(16)[: len(classes)]
    model.save_pretrained(directory)
    vocabulary = {subword: index for index, subword in enumerate(subwords)}
    BertTokenizer(vocab=vocabulary, do_lower_case=lower_case).save_pretrained(directory)
    return directory


def load_tagger_in_process(directory, cache_dir):
    """Call `load_tagger` after converting in this process, which is faster and allows patching."""
    source = resolve_model(str(directory))
    cache.create_entry(cache.get_entry_directory(source, cache_dir), partial(convert_model, source))
    return load_tagger(str(directory), cache_dir, "cpu")


def predict_span_keys(tagger, text):
    return [span.key for span in tagger.tag([text])[0]]
