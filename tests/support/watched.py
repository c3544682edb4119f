"""A fleet on a virtual clock, with the site and the webhook that report on it."""

import html
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from modelrank.ledger.tables import Call
from modelrank.operations import alerts
from modelrank.operations.assessment.assess import assess
from modelrank.operations.funnel import read_funnel
from modelrank.operations.watchdog import Watchdog
from tests.support.inline import InlineWorker
from tests.support.models import completion, forecasting

OFTEN = "---\ngeneralist: true\nschedule: every 10s\n---\nForecast whatever comes.\n"
HOLD = '{"hold": true, "notes": ""}'


class Watched:
    """A fleet that has begun well, with a site and a webhook."""

    def __init__(self, world, model, hook):
        self.world, self.user, self.model, self.hook = world, world.user, model, hook
        world.pass_time(hours=6)
        self.user.mandate("general", OFTEN)
        self.configure()
        world.offer("a")
        self.worker = InlineWorker(self.user.home, world.ledger, world.clock, [alerts.jobs])
        self.watchdog = Watchdog(self.user.home, world.clock)

    def configure(self, *models, **tables):
        usual = {"operations": {"webhook_url_env": "HOOK_URL"}, "wakeup": {"review_hours": 0}}
        self.world.configure(*models or [self.model.entry(attempts=1)], **usual | tables)

    def run(self, seconds=120, step=10):
        for _ in range(seconds // step):
            self.world.pass_time(seconds=step)
            self.worker.tick()

    def leap(self, hours):
        """After a gap, wakeups wait a tick for fresh prices."""
        self.world.pass_time(hours=hours)
        self.run(2, step=1)

    def lie_dead(self, seconds=120):
        for _ in range(seconds // 10):
            self.world.pass_time(seconds=10)
            self.watchdog.look()

    def found(self):
        with self.world.ledger.read() as session:
            return assess(session, self.world.fleet.settings, self.world.clock.now())

    def funnel(self):
        with self.world.ledger.read() as session:
            return read_funnel(
                session, self.world.fleet.settings, self.world.clock.now(), "general"
            )

    def page(self):
        return html.unescape(re.sub(r"</?(code|strong)>", "", self.site.get("/fleet").text))

    def firing(self):
        told = {}
        for request in self.hook.requests:
            told = {k: v for k, v in told.items() if k not in request.json["resolved"]}
            told |= request.json["firing"]
        return told

    def all_say(self, key, cause, remedy, health):
        printed = self.user.run("status").out
        for text in (self.page(), printed, self.firing()[key]):
            assert cause in text and remedy in text
            assert "Nothing needs attention" not in text and "doing its work" not in text
        reply = self.site.get("/healthz")
        assert reply.json()["status"] == health
        assert reply.status_code == (503 if health == "stalled" else 200)
        families = text_string_to_metric_families(self.site.get("/metrics").text)
        gauges = {x.name: x.samples[0].value for x in families if x.samples}
        assert gauges["modelrank_concerns"] >= 1
        assert gauges["modelrank_trading"] == (health == "ok")


on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def costs(fleet, usd):
    fleet.model.behaviour = lambda body: completion(forecasting(70)(body), usage={"cost": usd})


def budget_is_short(fleet):
    """$0.32 is left, and $0.33 is needed."""
    spent = sum(call.charged_usd for call in fleet.world.rows(Call))
    fleet.configure(budget={"usd_per_day": spent + 0.65}, run={"head_start": 1})
    costs(fleet, 0.33)
