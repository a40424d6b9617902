import pytest

from annotation.models import User


@pytest.fixture
def site_admin(db):
    return User.objects.create_superuser("root", password="a long old phrase")
