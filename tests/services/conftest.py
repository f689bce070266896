import pytest
from postgres import new_database


@pytest.fixture
def database():
    return new_database()
