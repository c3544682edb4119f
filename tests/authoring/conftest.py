import pytest

from tests.support.home import sighting


@pytest.fixture
def honey(user, model):
    """A home with a specialist and a generalist, and a tape of 40 markets for the former."""
    user.mandate("general")
    user.mandate("honey", "---\nkeywords: honey, bees\n---\nCount the hives.\n")
    rows = [
        sighting(f"honey {n}", day=1 + n // 8, outcome="YES" if n % 4 else "NO") for n in range(40)
    ]
    user.tape([*rows, sighting("milk", outcome="YES"), sighting("honey unresolved", day=9)])
    return user.configure(model.entry())
