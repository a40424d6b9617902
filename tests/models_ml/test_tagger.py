import pytest
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForTokenClassification, RobertaConfig, RobertaTokenizer

from models_ml.conversion import onnx_export
from models_ml.tagger import load_tagger
from tests.support.tiny_models import load_tagger_in_process, predict_span_keys, save_model


def fail_export(network, graph):
    raise RuntimeError("Unsupported operator")


@pytest.fixture(scope="module", params=["ONNX int8", "PyTorch"])
def tagger(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tagger")
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "PyTorch":
            patch.setattr(onnx_export, "export_onnx", fail_export)
        tagger = load_tagger_in_process(save_model(directory / "model"), directory / "cache")
    assert tagger.engine == request.param
    return tagger


def test_labels_are_the_models_entity_types(tagger):
    assert tagger.labels == ["LOC", "PER"]


def test_a_name_at_the_end_of_a_long_text_is_found_once(tagger):
    assert predict_span_keys(tagger, "so " * 600 + "Oslo") == [(1800, 1804, "LOC")]
    assert predict_span_keys(tagger, "so ? " * 300 + "Oslo") == [(1500, 1504, "LOC")]


def test_a_name_is_not_split_at_window_boundaries(tagger):
    texts = [
        "so ? " * prefix_count + "Torvik" + " so ?" * (150 - prefix_count)
        for prefix_count in range(150)
    ]
    assert [[span.offsets for span in spans] for spans in tagger.tag(texts)] == [
        [(5 * prefix_count, 5 * prefix_count + 6)] for prefix_count in range(150)
    ]


def test_a_repeated_b_tag_splits_chinese_characters_but_not_a_word(tagger):
    assert predict_span_keys(tagger, "中韩") == [(0, 1, "LOC"), (1, 2, "LOC")]
    assert predict_span_keys(tagger, "Torvik") == [(0, 6, "PER")]


def test_offsets_count_code_points(tagger):
    assert predict_span_keys(tagger, "🚲 Mira left") == [(2, 6, "PER")]


def test_results_keep_the_order_of_the_texts_empty_ones_too(tagger):
    results = tagger.tag(["Mira", "", "so so so Oslo", " \n", "so Mira"])
    assert [[span.start for span in spans] for spans in results] == [[0], [], [9], [], [3]]
    assert tagger.tag([]) == []


def test_a_span_has_a_rounded_confidence_and_no_source(tagger):
    [[span]] = tagger.tag(["Oslo"])
    assert 0.9 < span.confidence == round(span.confidence, 3) < 1
    assert span.source is None


def test_a_bioes_model_is_read(tmp_path, cache_dir):
    lexicon = {"New": "B-LOC", "York": "E-LOC", "Oslo": "S-LOC"}
    tagger = load_tagger_in_process(save_model(tmp_path / "model", lexicon), cache_dir)
    assert predict_span_keys(tagger, "New York Oslo") == [(0, 8, "LOC"), (9, 13, "LOC")]


@pytest.mark.parametrize(
    "lexicon",
    [
        {"대": "B-LOC", "##전": "I-LOC", "##에": "O", "간": "B-X", "##다": "I-X"},
        {
            "\u1103\u1162": "B-LOC",
            "##\u110c": "I-LOC",
            "##\u1165\u11ab": "I-LOC",
            "##\u110b\u1166": "O",
            "\u1100\u1161\u11ab": "B-X",
            "##\u1103\u1161": "I-X",
        },
    ],
    ids=["a vocabulary of syllables", "a vocabulary of jamo"],
)
def test_lower_casing_loses_no_hangul(tmp_path, cache_dir, lexicon):
    directory = save_model(tmp_path / "model", {**lexicon, "jose": "B-PER"}, lower_case=True)
    tagger = load_tagger_in_process(directory, cache_dir)
    assert predict_span_keys(tagger, "대전에 간다") == [(0, 2, "LOC"), (4, 6, "X")]
    assert predict_span_keys(tagger, "José 대전에") == [(0, 4, "PER"), (5, 7, "LOC")]


def test_a_roberta_with_byte_level_subwords_and_few_positions_converts(tmp_path, cache_dir):
    tokenizer = ByteLevelBPETokenizer()
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator(["so"], special_tokens=special_tokens, show_progress=False)
    RobertaTokenizer(vocab=tokenizer.get_vocab(), merges=[]).save_pretrained(tmp_path / "model")
    config = RobertaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=34,
        id2label={0: "O", 1: "B-X"},
    )
    model = AutoModelForTokenClassification.from_config(config)
    model.classifier.bias.data = torch.tensor([0.0, 5.0])  # tags every word as an entity
    model.save_pretrained(tmp_path / "model")
    tagger = load_tagger_in_process(tmp_path / "model", cache_dir)
    assert tagger.engine == "ONNX int8"
    assert predict_span_keys(tagger, "Oslo  中韩") == [(0, 4, "X"), (6, 7, "X"), (7, 8, "X")]
    assert len(predict_span_keys(tagger, "Oslo " * 50)) == 50


def test_auto_uses_the_cpu_when_there_is_no_gpu(model_directory, cache_dir, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    load_tagger_in_process(model_directory, cache_dir)
    assert load_tagger(str(model_directory), cache_dir).engine == "ONNX int8"
