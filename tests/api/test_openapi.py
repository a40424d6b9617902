"""Compares the API contract with the snapshot in `openapi.json`.

After an intended change to the API, regenerate the snapshot and review its diff:

    UPDATE_SNAPSHOT=1 pytest tests/api/test_openapi.py
"""

import json
import os
from pathlib import Path

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer

SNAPSHOT_PATH = Path(__file__).with_name("openapi.json")
PROSE_KEYWORDS = {"description", "summary", "title"}
# The keys of these objects are names, so a field named `description` is part of the contract.
NAME_MAP_KEYWORDS = {"properties", "schemas", "securitySchemes"}
LITERAL_KEYWORDS = {"const", "default", "enum"}


def strip_prose(node):
    """Return a copy of an OpenAPI node without its descriptions, summaries and titles."""
    if isinstance(node, list):
        return [strip_prose(child) for child in node]
    if not isinstance(node, dict):
        return node
    contract = {}
    for keyword, value in node.items():
        if keyword in NAME_MAP_KEYWORDS:
            contract[keyword] = {name: strip_prose(child) for name, child in value.items()}
        elif keyword in LITERAL_KEYWORDS:
            contract[keyword] = value
        elif keyword not in PROSE_KEYWORDS:
            contract[keyword] = strip_prose(value)
    return contract


def test_contract_matches_snapshot():
    document = SchemaGenerator().get_schema(public=True)
    contract = strip_prose(json.loads(OpenApiJsonRenderer().render(document)))
    if os.environ.get("UPDATE_SNAPSHOT"):
        content = json.dumps(contract, ensure_ascii=False, indent=1, sort_keys=True)
        SNAPSHOT_PATH.write_text(f"{content}\n", encoding="utf-8")
    assert contract == json.loads(SNAPSHOT_PATH.read_text(encoding="utf-8"))


def test_strip_prose_keeps_properties_and_defaults_named_like_prose_keywords():
    schema = {
        "title": "Label",
        "description": "A label.",
        "properties": {"description": {"type": "string", "description": "Its meaning."}},
        "default": {"title": "Untitled"},
    }
    assert strip_prose(schema) == {
        "properties": {"description": {"type": "string"}},
        "default": {"title": "Untitled"},
    }
