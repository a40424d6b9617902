"""Fixtures that run real processes. pyproject.toml loads this module as a plugin."""

from contextlib import closing

import pytest

from tests.support.services.programs import Installation
from tests.support.services.servers import PostgreSQL, Redis


@pytest.fixture
def spanmill(tmp_path):
    """A new installation on SQLite. Call `start_server()`, then use `url` and `links`."""
    with closing(Installation(tmp_path)) as installation:
        yield installation


@pytest.fixture
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server
