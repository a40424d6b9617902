"""No API request causes a 500. Set FUZZ_EXAMPLES=200 for a longer run.

Each request is rolled back, so no job is ever sent to a worker.
"""

import json
import os
import traceback
from collections import Counter
from functools import partial
from urllib.parse import quote, urlencode

import pytest
import schemathesis
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec import to_builtins
from schemathesis import GenerationMode

from annotation.workflow.accounts import api_tokens
from tests.support import full_project
from tests.support.routes import ROUTES

EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", "3"))  # per operation and generation mode
EDGE_CASE_STRINGS, EDGE_CASE_NUMBERS = ["a\0b", "x" * 300], [2**63 - 1, 2**63]
if "FUZZ_EXAMPLES" in os.environ:
    EDGE_CASE_STRINGS += ["\ud800", "", "%s'\\", None]
    EDGE_CASE_NUMBERS += [-1, 0, 2**31, -(2**63), "NaN", float("nan"), 1e308, None]


class FuzzClient:
    """Sends requests as the site admin and records server errors."""

    def __init__(self, fixture):
        self.fixture, self.server_errors, self.status_counts = fixture, {}, Counter()
        token = api_tokens.create_api_token(fixture.project_fixture.admin.user, "fuzzing")[1]
        self.client = Client(headers={"Authorization": f"Bearer {token}"})
        document = self.client.get("/api/schema/?format=json").json()
        self.components = document["components"]["schemas"]
        schema = schemathesis.openapi.from_dict(document)
        schema.config.generation.update(with_security_parameters=False)
        self.operations = [result.ok() for result in schema.get_all_operations()]

    def send(self, operation, path, query, body):
        url = operation.path.format_map({name: _quote_value(value) for name, value in path.items()})
        url += "?" + urlencode(query or {}, doseq=True, errors="surrogatepass")
        data, content_type = json.dumps(body, default=repr), "application/json"
        if "multipart/form-data" in operation.get_request_payload_content_types():
            data, content_type = _encode_multipart_body(body), MULTIPART_CONTENT
        with transaction.atomic():
            try:
                response = self.client.generic(operation.method.upper(), url, data, content_type)
                status = response.status_code
                assert status < 500
            except Exception as error:
                status, frames = 500, traceback.extract_tb(error.__traceback__)
                project_frames = [
                    frame for frame in frames if "/annotation/" in frame.filename
                ] or frames
                frame = project_frames[-1]
                location = f"{frame.filename}:{frame.lineno} {type(error).__name__}"
                request = f"{operation.method} {url[:200]} {ascii(body)[:300]}"
                self.server_errors.setdefault(location, f"{request}: {ascii(error)[:200]}")
            transaction.set_rollback(True)
        self.status_counts[status] += 1
        return status

    def list_path_arguments(self, operation):
        """Return sets of path arguments for `operation` that identify existing objects."""
        choices = {
            parameter.name: self.fixture.route_arguments[parameter.name]
            for parameter in operation.path_parameters
        }
        count = max(map(len, choices.values()), default=1)
        return [
            {name: values[index % len(values)] for name, values in choices.items()}
            for index in range(count)
        ]

    def build_example(self, schema, name=None):
        """Return a probably valid value for `schema`, with every optional field."""
        if name in (examples := _build_field_examples(self.fixture)):
            return examples[name]
        if "$ref" in schema:
            return self.build_example(self.components[schema["$ref"].rpartition("/")[2]])
        if subschemas := schema.get("allOf") or schema.get("oneOf"):
            return self.build_example(subschemas[0])
        if "enum" in schema:
            return schema["enum"][0]
        if "properties" in schema:
            return {
                key: self.build_example(subschema, key)
                for key, subschema in schema["properties"].items()
            }
        if "items" in schema:
            return [self.build_example(schema["items"])]
        schema_type = schema.get("type", "string")
        defaults = {"string": "PER", "integer": 1, "number": 1.5, "boolean": False, "object": {}}
        return defaults[schema_type if isinstance(schema_type, str) else schema_type[0]]


def _build_field_examples(fixture):
    sentence_id, version = next(iter(fixture.versions.items()))
    start, end = full_project.SPANS[1].offsets
    optional_fields = {"diff": "nickname", "comment": "Why?", "confidence": 0.5, "source": "me"}
    return {
        "spans": [to_builtins(span) | optional_fields for span in full_project.SPANS],
        "relations": [
            to_builtins(relation) | optional_fields for relation in full_project.RELATIONS
        ],
        "versions": {str(sentence_id): version},
        "version": version,
        "cases": [{"sentence": sentence_id, "version": version, "start": start, "end": end}],
        "text": full_project.WORD,
        "tagged": "<PER>Ann</PER> left.",
        "based_on": 2,
        "name": "fresh",
        "into": full_project.RELATION,
        "language": "en",
        "colour": "#112233",
        "key": "y",
        "members": [fixture.project_fixture.worker.pk],
        "group": fixture.route_arguments["group_id"][0],
        "label_map": dict.fromkeys(fixture.project_fixture.project.label_map, "PER"),
        "since": "2025-01-01",
        "until": "2025-12-31",
        "split": "8:1:1",
        "confirm": "news",
    }


def _quote_value(value):
    return quote(str(value), safe="", errors="surrogatepass")


def _encode_multipart_body(body):
    fields = body if isinstance(body, dict) else {}
    parts = {
        name: (value if isinstance(value, str) else json.dumps(value, default=repr)).encode(
            errors="surrogatepass"
        )
        for name, value in fields.items()
        if name.isidentifier() and name != "files"
    }
    file = SimpleUploadedFile("news.csv", b"text,id\nMira left.,1\n")
    return encode_multipart(BOUNDARY, parts | {"files": file})


def iter_mutations(value):
    """Yield copies of `value`, each with one element replaced by an edge case."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from (value | {key: mutation} for mutation in iter_mutations(child))
        if len(value) == 1:  # its keys may be data too
            yield from (
                dict.fromkeys([key], *value.values()) for key in (EDGE_CASE_STRINGS[0], str(2**63))
            )
    elif isinstance(value, list):
        yield []
        yield from (
            [mutation, *value[1:]] for child in value[:1] for mutation in iter_mutations(child)
        )
    elif not isinstance(value, bool):
        yield from EDGE_CASE_STRINGS if isinstance(value, str) else EDGE_CASE_NUMBERS


@pytest.fixture
def api(project_fixture):
    api = FuzzClient(full_project.build_full_project(project_fixture))
    yield api
    print(connection.vendor, sorted(api.status_counts.items()))


def test_generated_requests_cause_no_server_error(api):
    routes = {name for name in ROUTES if name.startswith("api:")} - {"api:schema", "api:docs"}
    assert len({api_operation.path for api_operation in api.operations}) == len(routes)
    for operation in api.operations:
        has_input = bool(operation.body or operation.query)
        for mode in list(GenerationMode) if has_input else [GenerationMode.POSITIVE]:
            _fuzz_operation(
                api, operation, mode, EXAMPLE_COUNT if has_input else 1 + EXAMPLE_COUNT // 10
            )
    assert not api.server_errors, json.dumps(api.server_errors, indent=1)
    assert api.status_counts[404] < api.status_counts.total() / 3


def _fuzz_operation(api, operation, mode, example_count):
    paths = api.list_path_arguments(operation)
    fixed_arguments = {"path_parameters": paths[0]} if mode == GenerationMode.NEGATIVE else {}

    @settings(
        max_examples=example_count, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    @given(
        operation.as_strategy(mode, **fixed_arguments), st.sampled_from(paths), st.integers(0, 9)
    )
    def send_case(case, path, selector):
        if selector == 9:
            path = {**case.path_parameters, **{key: path[key] for key in path if key == "project"}}
        api.send(operation, path, case.query, case.body)

    send_case()


def test_a_valid_request_with_one_mutated_field_causes_no_server_error(api):
    """Random requests rarely pass the first validation, so these mutate valid ones."""
    for operation in api.operations:
        query = {
            parameter.name: api.build_example(parameter.definition["schema"], parameter.name)
            for parameter in operation.query
        }
        content = operation.definition.raw.get("requestBody", {}).get("content", {})
        body = next(
            (api.build_example(media_type["schema"]) for media_type in content.values()), {}
        )
        path = min(
            api.list_path_arguments(operation),
            key=lambda arguments: api.send(operation, arguments, query, body),
        )
        for name, value in path.items():
            for edge_case in ["a\0b"] if isinstance(value, str) else [2**63 - 1, 2**63]:
                api.send(operation, path | {name: edge_case}, query, body)
        send_query = partial(api.send, operation, path, body=body)
        for mutation in _iter_request_mutations(query, send_query):
            send_query(mutation)
        send_body = partial(api.send, operation, path, query)
        for mutation in _iter_request_mutations(body, send_body):
            send_body(mutation)
    assert not api.server_errors, json.dumps(api.server_errors, indent=1)


def _iter_request_mutations(data, send):
    """Yield mutations of `data` and, if its options conflict, of each single field."""
    yield from iter_mutations(data)
    if len(data) > 1 and send(data) == 400:
        for key, value in data.items():
            yield from ({key: mutation} for mutation in iter_mutations(value))
