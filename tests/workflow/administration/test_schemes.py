import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation import schemes
from annotation.core.errors import InputError
from annotation.core.scheme import EDITOR_KEYS, LABEL_KEYS, Label, Scheme, normalize_scheme


@pytest.mark.parametrize("name", schemes.list_builtin_scheme_names())
def test_built_in_labels_are_described_and_distinct(name):
    labels = schemes.load_builtin_scheme(name).labels
    assert all(label.description and label.examples for label in labels)
    assert len({label.colour for label in labels}) == len(labels)
    assert len({label.key for label in labels} - EDITOR_KEYS - {""}) == len(labels)


@pytest.mark.parametrize(
    ("scheme", "types", "expected"),
    [
        ("ontonotes", "PER LOC ORG MISC", ["PERSON", "GPE", "ORG", None]),
        ("ontonotes", "LOC GPE", ["LOC", "GPE"]),
        ("ontonotes", "location geopolitical_area work-of-art", ["LOC", "GPE", "WORK_OF_ART"]),
        ("klue", "PER LOC ORG DATE", ["PS", "LC", "OG", "DT"]),
        ("conll", "PERSON GPE LOC DATE", ["PER", "LOC", "LOC", None]),
        ("cnec", "PER LOC ORG DATE", ["PER", "LOC", "ORG", None]),
    ],
)
def test_a_models_types_map_to_labels(scheme, types, expected):
    assert (
        list(schemes.load_builtin_scheme(scheme).build_label_mapping(types.split()).values())
        == expected
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "약: A medicine\r\n\r\nDOSE\r\n",
        "약\tA medicine\nDOSE",
        '[{"name": "약", "description": "A medicine"}, "DOSE"]',
        '{"labels": [{"name": "약", "description": "A medicine"}, "DOSE"]}',
        '[[labels]]\r\nname = "약"\r\ndescription = "A medicine"\r\n[[labels]]\r\nname = "DOSE"',
    ],
)
def test_every_scheme_syntax_parses_to_the_same_scheme(tmp_path, text, encoding):
    (tmp_path / "scheme").write_bytes(text.encode(encoding))
    expected = normalize_scheme(Scheme((Label("약", "A medicine"), Label("DOSE"))))
    assert schemes.resolve_scheme(str(tmp_path / "scheme")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1 to 500 labels"),
        ("WORK OF ART", "white space"),
        ("PER,LOC", "line of its own"),
        ("diff", "DIFF and O"),
        ("PER\nper", "Two labels"),
        ('[{"name": "A", "key": "d"}]', "cannot have the key"),
        ('[{"name": "A", "key": "p"}, {"name": "B", "key": "P"}]', "both have the key p"),
        ('[{"name": "A", "colour": "red; top: 0"}]', "#2563eb"),
        ('[{"name": "A", "color": "#000000"}]', "unknown field `color`"),
    ],
)
def test_an_invalid_scheme_is_rejected_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        schemes.parse_scheme(text)


@given(st.lists(st.sampled_from(LABEL_KEYS), unique=True), st.integers(1, 30))
def test_default_keys_preserve_explicit_keys_and_are_unique(explicit_keys, empty_key_count):
    keys = [""] * empty_key_count + explicit_keys
    scheme = normalize_scheme(
        Scheme(tuple(Label(f"L{index}", key=key) for index, key in enumerate(keys)))
    )
    assigned_keys = [label.key for label in scheme.labels]
    assert assigned_keys[empty_key_count:] == explicit_keys
    assert len(set(assigned_keys) - {""}) == min(len(keys), len(LABEL_KEYS))
    assert normalize_scheme(scheme) == scheme
