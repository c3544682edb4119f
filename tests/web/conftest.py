import pytest

from tests.support.browser import site_of
from tests.support.home import UserHome
from tests.web.seasons import season, snapshot


@pytest.fixture(scope="package")
def replayed(tmp_path_factory):
    """Shared, so no test may change it."""
    user = season(UserHome(tmp_path_factory.mktemp("replayed")))
    snapshot(user)
    return user


@pytest.fixture(scope="module")
def client(replayed):
    with site_of(replayed) as made:
        yield made
