"""Every kind of entrant and purpose, mixed with failures, unknown costs, pauses and changed caps.

The stand-ins keep their own account of what they served, and the test works out from the ledger's
rows what each call counts as.

The seed fixes the steps, but not the order in which threads reach the stand-ins. So every check
holds for any order, and calm steps at both ends make sure that each kind of thing has happened.
"""

import random
import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta
from statistics import fmean
from threading import Lock

import pytest
from sqlmodel import func, select

from modelrank.agents import panels
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import dollars
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.pool import entrant_named
from modelrank.entrants.trial import trial_brief
from modelrank.fleet.jobs import all_jobs
from modelrank.grid.cells import DAY, moment
from modelrank.grid.record import load_record
from modelrank.ledger import meta
from modelrank.ledger.tables import Call, Model, Reservation, Wakeup
from modelrank.router import budget, spend
from modelrank.router.budget import OverBudget
from tests.entrants.test_bots import saying
from tests.support import arena as events
from tests.support import grid
from tests.support.entrants import found_in, using
from tests.support.models import completion, failure, forecasting, markets_in
from tests.support.news import EXA
from tests.support.server import Response
from tests.web.test_api import every_page

BOT = """class Bot:
    def forecast(self, brief, models):
        models.forecast("a")
        return models.forecast("b")
"""
ENTRANTS = ("a", "b", "pair", "scout", "bot", "service")
UNPRICED = {"input_usd_per_million": None, "output_usd_per_million": None}
TOKENS = 200, 100
SERVICE_USD = 0.02
SEARCH_USD = 0.007
STEPS = 14


class Season:
    """One day of a home, in which the operator meddles while requests are in flight."""

    def __init__(self, world, model, news, serve, seed):
        self.world, self.user, self.model, self.news = world, world.user, model, news
        self.random = random.Random(seed)
        self.lock = Lock()
        self.served = 0.0
        self.faults = []
        self.seen = Counter()
        self.asked = []
        self.events = []
        self.is_calm = True
        # How a request ends while it is calm, and what the operator does at the next request.
        self.calm_ending = "well"
        self.next_meddling = None
        # During a pause, how many requests were in flight when it began and have yet to arrive.
        self.still_due = None
        model.behaviour = self._model
        news.replies[EXA] = self._search
        self.service = serve(self._service)
        self.exchange = serve(grid.Exchange(world.clock, BTC=grid.walk(24 * 40)))
        world.clock.time = moment(grid.START + 35 * DAY + 60)
        self.user.write("mybot.py", BOT)
        self._configure(world, cap=5)

    def _configure(self, home, cap):
        self.cap = cap
        short = {"attempts": 1, "max_output_tokens": 300}
        home.configure(
            self.model.entry("a", **short),
            self.model.entry("b", **short, **UNPRICED),
            entrants=[
                {"name": "pair", "models": ["a", "b"]},
                {"name": "scout", "models": ["a"], "research": True, "max_steps": 2},
                {"name": "bot", "python": "mybot:Bot"},
                {"name": "service", "url": self.service.url},
            ],
            budget={"usd_per_day": cap},
            die={"min_weight": 1, "max_weight": 1},
            panels={"enabled": True, "budget_share": 0.9},
            evidence=self.news.settings("exa") | {"max_tokens": 0},
            grid={"enabled": True, "instruments": ["BTC"], "chart_candles": 3},
            sources={"crypto": {"url": self.exchange.url}},
        )

    def _arrive(self, usd):
        """Account for one request. Returns how it ends: well, silent, garbled, lost or refused."""
        with self.lock:
            if self.still_due == 0:
                self.faults.append("a request was sent during a pause")
            self.still_due = self.still_due and self.still_due - 1
            endings = ["well"] * 7 + ["silent", "silent", "garbled", "lost", "refused"]
            ending = self.calm_ending if self.is_calm else self.random.choice(endings)
            self.served += 0 if ending == "refused" else usd
            if self.served > self.cap + 1e-9:
                self.faults.append(f"${self.served} was served under a cap of ${self.cap}")
            if not self.is_calm and self.random.random() < 0.08:
                self.next_meddling = self.random.choice(["pause", "cap"])
            if self.next_meddling:
                self._meddle()
                self.next_meddling = None
            return ending

    def _meddle(self):
        with self.world.ledger.write() as session:
            if self.next_meddling == "pause" and self.still_due is None:
                meta.put(session, "paused", "true")
                self.still_due = session.scalar(select(func.count()).select_from(Reservation)) - 1
                self.seen["pause"] += 1
            else:
                used = budget.spent(session, self.world.clock.now().date())
                self._configure(self.user, cap=used + self.random.uniform(0, 0.01))
                self.seen["cap"] += 1

    def _model(self, body):
        usd = 0.0006 if body["model"] == "a" else self.random.choice([0.001, 0.002, 0.003])
        ending = self._arrive(usd)
        if ending in ("lost", "refused"):
            return failure(502 if ending == "lost" else 500)
        if "tools" in body and not found_in(body):
            reply = using("search", query=f"news {len(self.model.requests)}")
        elif ending == "garbled":
            reply = completion("No idea.")
        elif body["messages"][0]["role"] == "user":  # only the grid sends no instructions apart
            reply = completion(grid.answer())
        else:
            reply = completion(forecasting(70)(body) if markets_in(body) else events.answer())
        reply.body["usage"] = completion("", tokens=TOKENS).body["usage"]
        if body["model"] == "b" and ending != "silent":
            reply.body["usage"]["cost"] = usd
        return reply

    def _service(self, request):
        ending = self._arrive(SERVICE_USD)
        odd = {"lost": Response("", 504), "refused": Response("", 500), "garbled": "No idea."}
        stated = {} if ending == "silent" else {"cost_usd": SERVICE_USD}
        return odd.get(ending) or saying(0.6, **stated)(request)

    def _search(self, _request):
        ending = self._arrive(SEARCH_USD)
        odd = {"lost": Response("", 504), "refused": Response("", 500), "garbled": "<html>"}
        stated = {} if ending == "silent" else {"costDollars": {"total": SEARCH_USD}}
        return odd.get(ending) or {"results": [], **stated}

    def run(self):
        # A service has no price, so its first answer is the only way to learn one.
        self.user.run("entrant", "try", "service")
        self._wake("first")
        self.is_calm = False
        steps = [self._wake] * STEPS + [self._ask, self._trial, self._other, self._other] * 2
        steps += [self._grid, self._arena, self._arena]
        self.random.shuffle(steps)
        for number, step in enumerate(steps):
            if self.random.random() < 0.6:
                self._relent()
            step(number)
            self.world.pass_time(seconds=1)
        self._end_calmly(len(steps))

    def _end_calmly(self, number):
        self.is_calm = True
        self.cap += 5
        self._grid(number)
        self._arena(number)
        for self.calm_ending in ("well", "silent"):
            self._ask(number)
        self.next_meddling = "pause"
        self._other(number, "venue")
        self._ask(number)
        self._trial(number)
        self._relent()
        self.next_meddling = "cap"
        self._other(number + 1, "house")

    def _relent(self):
        self.user.run("resume")
        self.still_due = None
        self._configure(self.world, cap=self.cap + self.random.uniform(0.02, 0.3))

    def _wake(self, number):
        self.world.offer(f"m{number}")
        self.world.wake()
        with self.world.ledger.read() as session:
            seated = panels.seated_models(session)
        for model_id in seated:
            panels.ask_member(self.world.fleet, model_id)

    def _ask(self, _number):
        before = len(self.world.rows(Call))
        ran = self.user.attempt("ask", "Will it rain?", "--closes", "2030-01-01", "--yes", "--json")
        made = self.world.rows(Call)[before:]
        if made and ran.code == 0:
            self.asked.append(("/".join(made[-1].key.split("/")[:2]), ran.json))

    def _trial(self, _number):
        self.user.attempt("entrant", "try", self.random.choice(ENTRANTS))

    def _other(self, number, purpose=None):
        router = self.world.router
        for name in ENTRANTS:
            chosen = purpose or self.random.choice(["venue", "house"])
            attempt = Attempt(router, f"other/{number}/{name}", chosen)
            with suppress(OverBudget):
                entrant_named(router.settings, name).answer(trial_brief(router), attempt)

    def _grid(self, _number):
        self._relent()
        (job,) = (job for job in all_jobs(self.world.fleet.settings) if job.name == "grid")
        with suppress(ModelRankError):
            job.run(self.world.fleet)

    def _arena(self, number):
        self._relent()
        at = self.world.clock.now() + timedelta(hours=19)
        self.events.append(f"fomc{number}")
        events.add_meeting(self.user, self.events[-1], f"{at:%Y-%m-%dT%H:%MZ}")
        self.user.attempt("arena", "predict")


def counted(calls, wakeups):
    """By id, what each call counts as, by the rule in the method."""
    billed = [x for x in calls if x.status != "error" or x.charged_usd > 0]
    rolled = {wakeup.id: wakeup.model_id for wakeup in wakeups}
    own = {x.id for x in calls if x.purpose == "fleet" and rolled[x.wakeup] == x.model_id}
    known = defaultdict(list)
    for call in billed:
        if call.cost_usd is not None and call.cost_source != "free":
            known[call.model_id, call.purpose].append(call.cost_usd)
            known[call.model_id, "own"] += [call.cost_usd] if call.id in own else []
    found = dict.fromkeys((call.id for call in calls), 0.0)
    for call in billed:
        alike = known[call.model_id, "own"] if call.id in own else []
        alike = alike or known[call.model_id, call.purpose] or known[call.model_id, "fleet"]
        stand_in = fmean(alike) if alike else None
        found[call.id] = stand_in if call.cost_usd is None else call.cost_usd
    return found


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_no_dollar_passes_a_cap_or_a_pause_and_an_attempt_has_one_figure(
    arena, model, news, serve, site, seed
):
    season = Season(arena, model, news, serve, seed)
    season.run()
    assert season.faults == [] and not arena.faults()
    assert season.seen["pause"] and season.seen["cap"]

    user, calls = arena.user, arena.rows(Call)
    assert sum(call.charged_usd for call in calls) >= season.served - 1e-9
    purposes = {call.purpose for call in calls}
    assert purposes == {"fleet", "panel", "grid", "arena", "house", "trial", "ask", "venue"}
    wakeups = arena.rows(Wakeup)
    usd = counted(calls, wakeups)
    assert any(call.cost_usd is None and usd[call.id] for call in calls)

    def total(is_wanted):
        costs = [usd[call.id] for call in calls if is_wanted(call)]
        return None if None in costs else sum(costs)

    def under(key):
        return total(lambda call: f"{call.key}/".startswith(f"{key}/"))

    client = site(user)
    for item in every_page(client, "/api/calls?limit=100"):
        assert item["spend_usd"] == pytest.approx(usd[item["id"]])

    records = {row.name: row for row in arena.rows(Model)}
    ids = {name: row.id for name, row in records.items()}
    board = user.run("board", "--json").json
    assert board["bill_usd"] == pytest.approx(sum(filter(None, usd.values())))
    for row in board["models"]:
        own = {wakeup.id for wakeup in wakeups if wakeup.model_id == row["model_id"]}
        in_wakeups = [call for call in calls if call.purpose == "fleet" and call.wakeup in own]
        spent = total(lambda call, mine=in_wakeups: call in mine)
        assert (row["spend_usd"] or None) == pytest.approx(spent or None)
        # The die's running sums give the same, unless a recipe has a call of unknown cost.
        record = records[row["model"]]
        is_exact = all(x.cost_usd is not None or x.model_id == record.id for x in in_wakeups)
        if is_exact and record.measured_calls:
            by_die = spend.per_answer(record) * max(record.answered_calls, 1)
            assert by_die == pytest.approx(spent)
    for wakeup in wakeups:
        if cost := under(f"wakeup/{wakeup.id}"):
            # A sum that lies halfway may be rounded either way, by the order of its terms.
            shown = {dollars(cost - 1e-12), dollars(cost + 1e-12)}
            page = re.search(r"<dt>Cost</dt>.*", client.get(f"/wakeups/{wakeup.id}").text)[0]
            for text in (user.run("explain", wakeup.id).out, page):
                assert any(figure in text for figure in shown)
    for row in user.export("answers"):
        if row["wakeup"] and row["cost_usd"]:
            (wakeup,) = (each for each in wakeups if each.id == row["wakeup"])
            seat = f"panel/{wakeup.id}/{ids[row['model']]}"
            key = f"wakeup/{wakeup.id}" if wakeup.model_id == ids[row["model"]] else seat
            assert float(row["cost_usd"]) * len(wakeup.markets) == pytest.approx(under(key))

    with arena.ledger.read() as session:
        record = load_record(session, arena.fleet.settings, arena.clock.now())
    on_grid = spend.known(record.scored.cost.sum())
    assert on_grid == pytest.approx(total(lambda call: call.purpose == "grid"))
    in_arena = [
        entry["cost_usd"]
        for event in season.events
        for entry in events.entries(user, event).values()
    ]
    assert sum(filter(None, in_arena)) == pytest.approx(total(lambda x: x.purpose == "arena"))

    # `ask` gave its figure when it ended, by the calls that were known then.
    assert season.asked
    for key, said in season.asked:
        last = max(call.id for call in calls if call.key.startswith(key))
        usd = counted([call for call in calls if call.id <= last], wakeups)
        assert said["cost_usd"] == pytest.approx(under(key))
