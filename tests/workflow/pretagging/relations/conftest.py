import pytest
from msgspec.structs import replace

from tests.support.relations import RELATION_TYPES


@pytest.fixture
def project(project_fixture):
    project_fixture.project.scheme = replace(
        project_fixture.project.scheme, relations=RELATION_TYPES
    )
    project_fixture.project.save()
    return project_fixture.project
