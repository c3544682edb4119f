import pytest
from sqlmodel import select

from modelrank.config.trading import Wakeups
from modelrank.entrants.entrant import Attempt, Prompt
from modelrank.entrants.model import OneModel
from modelrank.forms.binary import BinaryForm
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.backoffs import Backoff
from modelrank.router import budget
from modelrank.router.interrupt import interrupt
from tests.support.home import UserHome
from tests.support.server import Server
from tests.support.world import World

BRIEF = Prompt("Forecast.", "Answer in JSON.", BinaryForm({"a": "A?"}, Wakeups()))


class StandIn:
    """One ledger and server for many cases, each of which has a model of its own."""

    def __init__(self, world, server):
        self.world, self.server = world, server
        self.cases = 0

    def use(self, provider, **more):
        self.cases += 1
        self.key = f"case {self.cases}"
        entry = provider.entry(self.server.url, self.key, **{"attempts": 2} | more)
        self.world.configure(entry, budget={"usd_per_day": 1000})
        return self

    def ask(self, *replies):
        """The last reply repeats. One may be a function of the request."""

        def handle(request):
            reply = replies[min(len(self.server.requests), len(replies)) - 1]
            return reply(request) if callable(reply) else reply

        self.server.handle = handle
        self.server.requests.clear()
        self.waits = []
        self.key += "+"
        before = self._spent()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(interrupt, "sleep", self.waits.append)
            model = OneModel(self.world.fleet.settings.models[0])
            answer = model.answer(BRIEF, Attempt(self.world.router, self.key, "house"))
        self.charged = self._spent() - before
        return answer

    def _spent(self):
        with self.world.ledger.read() as session:
            return budget.spent(session, self.world.clock.now().date())

    @property
    def calls(self):
        with self.world.ledger.read() as session:
            ours = Call.key.in_([self.key, f"{self.key}/repair"])
            return session.exec(select(Call).where(ours).order_by(Call.id)).all()

    @property
    def sits_out(self):
        key = f"model/{self.calls[0].model_id}"
        return any(row.key == key for row in self.world.rows(Backoff))


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    world = World(UserHome(tmp_path_factory.mktemp("home")))
    with world.ledger, Server(None) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("STAND_IN_KEY", "key-of-the-stand-in")
        yield StandIn(world, server)
        assert not world.faults()
