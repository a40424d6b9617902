import pytest
from django.utils import translation
from hypothesis import settings

from tests.support.factories import ProjectFixture

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def default_language():
    """Deactivate the language that an earlier test's request activated in this thread."""
    translation.deactivate()


@pytest.fixture
def project_fixture(db):
    """Tests that use threads, jobs or a browser add `pytest.mark.django_db(transaction=True)`."""
    return ProjectFixture.create()
