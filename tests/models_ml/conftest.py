import pytest


@pytest.fixture
def model_directory(tmp_path):
    from tests.support.tiny_models import save_model  # imports torch, which most tests do not need

    return save_model(tmp_path / "model")


@pytest.fixture
def cache_dir(tmp_path):
    return tmp_path / "cache"
