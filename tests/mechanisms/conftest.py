import pytest


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    """One job cache for all audits."""
    return tmp_path_factory.mktemp("jobs")
