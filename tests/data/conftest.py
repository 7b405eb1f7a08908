import pytest

from tests.data.shop import Shop


@pytest.fixture
def shop(tmp_path, siglip_folder):
    return Shop(tmp_path, siglip_folder)
