import signal
import threading

import pytest

from modelrank.config.settings import Settings
from modelrank.fleet.jobs import all_jobs
from modelrank.mirrors import sync
from modelrank.mirrors.sync import addresses
from tests.support.mirrors import NAMES, Mirrored, Services, outside  # noqa: F401
from tests.support.server import Response

each_service = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def database_url():
    return None


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds of each wait before a new try, which take no time here."""
    waited = []

    class Hurried(threading.Event):
        def wait(self, timeout=None):
            waited.append(timeout)
            return self.is_set()

    monkeypatch.setattr(sync, "Event", Hurried)
    return waited


@pytest.fixture
def mirror(world, outside):  # noqa: F811
    return lambda name, **own: Mirrored(world, outside, name, **own)


@each_service
def test_a_bad_reply_changes_nothing_and_leaves_a_reason(mirror, capsys, name):
    m = mirror(name)
    m.copy.add("1")
    m.sync()
    before = m.markets
    empty = {"polymarket": {"markets": []}, "kalshi": {"events": [], "markets": []}, "manifold": []}
    for reply, reason in [
        (Response("<html>Just a moment...</html>"), "not JSON"),
        (Response("[" * 100_000), "not JSON"),
        (Response("", 503), "HTTP 503"),
        (Response("", 429, {"Retry-After": 0}), "HTTP 429"),
        (Response({"data": []}), "changed field: markets"),
        (Response("null"), "changed field: markets"),
        (Response(empty[name]), "empty page"),
    ]:
        m.copy.trouble = lambda _, reply=reply: reply
        m.sync()
        assert m.markets == before
        assert reason in m.health.detail["skipped"]
        assert m.health.failed_at == m.world.clock.now()
        assert reason in capsys.readouterr().err
    m.copy.trouble = None
    m.sync()
    assert (m.health.ok_at, m.health.detail["skipped"]) == (m.world.clock.now(), {})


def test_an_oversized_reply(mirror):
    m = mirror("kalshi")
    m.copy.trouble = lambda _: Response(b" " * 33_000_000)
    assert m.sync().skipped == {"oversized reply": 1}


def test_a_time_out(mirror):
    m, over = mirror("kalshi", timeout_seconds=0.2), threading.Event()
    m.copy.trouble = lambda _: over.wait(60)
    synced = m.sync()
    over.set()
    assert (synced.answered, synced.skipped) == (False, {"timed out": 1})


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("polymarket", "outcomePrices", '["NaN", "0.5"]'),
        ("polymarket", "outcomePrices", '["56", "44"]'),
        ("polymarket", "closed", None),
        ("polymarket", "endDate", "soon"),
        ("polymarket", "id", "../x"),
        ("kalshi", "status", "settled"),
        ("kalshi", "yes_bid_dollars", 56),
        ("manifold", "probability", True),
        ("manifold", "isResolved", "maybe"),
        ("manifold", "question", " "),
    ],
)
def test_a_changed_field_costs_one_market(mirror, name, field, value):
    m = mirror(name)
    m.copy.add("bad", extra={field: value})
    m.copy.add("good")
    assert m.sync().skipped == {f"changed field: {field}": 1}
    assert list(m.markets) == ["good"]
    assert m.health.error is None


def test_odd_text_and_a_far_close_are_read(mirror):
    m = mirror("manifold")
    m.copy.add("1", "<b>Is\n=SUM(A1)\x00 text?</b>", rules="x" * 50_000, extra={"url": "data:,x"})
    m.copy.add("2", extra={"closeTime": 8.64e15})
    assert m.sync().filtered == {"over max_days": 1}
    (market,) = m.markets.values()
    assert (market.question, market.url) == ("<b>Is =SUM(A1)\ufffd text?</b>", None)
    assert len(market.description) == 10_000


def test_a_cursor_that_repeats_ends_the_paging(mirror):
    m = mirror("polymarket")
    page = {"markets": [m.copy.reply(m.copy.add("1"))], "next_cursor": "again"}
    m.copy.trouble = lambda _: page
    synced = m.sync()
    assert (synced.skipped, synced.done) == ({"cursor repeats": 1}, {"opened": 1})
    assert len(m.copy.requests) == 2


def test_pages_before_a_failure_are_kept(mirror):
    m = mirror("polymarket")
    for number in range(150):
        m.copy.add(str(number))
    m.copy.trouble = lambda r: Response("", 502) if "after_cursor" in r.query else None
    assert m.sync().done == {"opened": 100}
    assert "HTTP 502" in m.health.error


def test_one_failing_market_does_not_hold_up_the_others_but_a_dead_service_is_left(mirror):
    m = mirror("manifold")
    for number in range(20):
        m.copy.add(str(number))
    m.sync()
    for number in range(20):
        m.copy.resolve(str(number), "NO")
    m.copy.trouble = lambda _: Response("", 500)
    assert m.sync().skipped == {"HTTP 500": 5}
    m.copy.trouble = lambda r: Response("", 500) if r.path.endswith("/7") else None
    assert m.sync().done["proposed"] == 19


@pytest.mark.parametrize(
    "headers", [{"Retry-After": 10_800}, {"Retry-After": "Fri, 31 Dec 2100 00:00:00 GMT"}]
)
def test_retry_after_holds_across_syncs_for_at_most_a_day(mirror, headers):
    m = mirror("kalshi")
    m.copy.add("1")
    m.copy.trouble = lambda _: Response({}, 429, headers)
    m.sync()
    m.copy.trouble = None
    assert not m.sync(minutes=179).answered
    assert len(m.copy.requests) == 1
    assert m.sync(minutes=22 * 60).done == {"opened": 1}


def test_a_short_429_is_waited_out(mirror):
    m = mirror("kalshi")
    m.copy.add("1")
    refusals = [Response({}, 429, {"Retry-After": 0})]
    m.copy.trouble = lambda _: refusals.pop() if refusals else None
    assert m.sync().done == {"opened": 1}


@pytest.mark.parametrize(
    ("refusal", "expected"),
    [
        (Response({}, 429), [1, 2]),
        (Response({}, 429, {"Retry-After": 1}), [1, 1]),
        (Response({}, 429, {"Retry-After": 10}), [10]),
    ],
)
def test_a_429_of_two_seconds_in_mid_list_costs_no_page(mirror, waits, refusal, expected):
    m = mirror("kalshi")
    for number in range(450):
        m.copy.add(str(number))
    m.copy.trouble = lambda r: refusal if "cursor" in r.query and sum(waits) < 2 else None
    synced = m.sync()
    assert (synced.done, synced.error, waits) == ({"opened": 450}, None, expected)


def test_a_gateways_passing_error_costs_no_page(mirror):
    m = mirror("polymarket")
    m.copy.add("1")
    faults = [Response("", 502)]
    m.copy.trouble = lambda _: faults.pop() if faults else None
    assert m.sync().done == {"opened": 1}


@pytest.mark.parametrize(("headers", "early"), [({}, "YES"), ({"Retry-After": 600}, None)])
def test_outcomes_are_looked_up_although_the_list_is_refused(mirror, headers, early):
    m = mirror("kalshi")
    m.copy.add("due", days=1)
    m.copy.add("early")
    m.sync()
    m.world.pass_time(days=1)
    m.copy.resolve("due", "NO")
    m.copy.resolve("early", "YES")
    m.copy.trouble = lambda r: Response({}, 429, headers) if "/events" in r.path else None
    assert "HTTP 429" in m.sync().error
    assert (m.markets["due"].outcome, m.markets["early"].outcome) == ("NO", early)


def test_closed_markets_that_fail_do_not_keep_open_ones_from_their_prices(mirror):
    m = mirror("manifold")
    for number in range(6):
        m.copy.add(str(number), days=1)
    running = m.copy.add("running")
    m.sync()
    running.price = 0.7
    m.copy.trouble = lambda r: Response("", 500) if "/market/" in r.path else None
    m.sync(minutes=24 * 60)
    assert m.markets["running"].price == 0.7


def test_ctrl_c_ends_the_paging(mirror, capsys, monkeypatch):
    m, stop = mirror("polymarket"), threading.Event()
    monkeypatch.setattr(sync, "Event", lambda: stop)
    for number in range(350):
        m.copy.add(str(number))

    def interrupt(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        stop.wait(10)

    m.copy.trouble = interrupt
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        m.sync()
    signal.signal(signal.SIGUSR1, before)
    assert len(m.copy.requests) == 1
    assert "Waiting for" in capsys.readouterr().err


def test_init_turns_kalshi_off_and_says_why(user):
    user.home.settings_file.unlink(missing_ok=True)
    user.run("init")
    assert [service.name for service in addresses(user.home.settings())] == ["polymarket"]
    assert "Developer Agreement" in user.home.settings_file.read_text()


def test_sync_fails_only_when_no_source_answers(user):
    with Services() as services:
        user.configure(mirrors=services.settings())
        for copy in services.copies.values():
            copy.add("1")
            copy.trouble = lambda _: Response("<html>")
        ran = user.attempt("markets", "sync")
        assert (ran.code, ran.out.count("no answer")) == (1, 3)
        assert "modelrank demo" in ran.err
        services.kalshi.trouble = None
        ran = user.run("markets", "sync")
    assert "kalshi: 1 opened" in ran.out
    assert "skipped: not JSON (1)" in ran.out
    assert [row["id"] for row in user.export("markets")] == ["kalshi:1"]


def test_the_job_points_to_the_demo_and_does_not_fail(world, mirror, capsys):
    mirror("kalshi").copy.trouble = lambda _: Response("", 500)
    job = next(job for job in all_jobs(world.fleet.settings) if job.name == "mirrors")
    job.run(world.fleet)
    assert job.once == "before"
    assert "modelrank demo" in capsys.readouterr().err


def test_offline_without_a_url_there_is_nothing_to_sync(user):
    ran = user.configure().attempt("markets", "sync")
    assert (ran.code, "modelrank demo" in ran.err) == (1, True)
    assert not {"mirrors", "thin-quotes"} & {job.name for job in all_jobs(user.home.settings())}


@pytest.mark.parametrize(
    ("offline", "manifold", "expected"),
    [
        (False, {}, ["polymarket"]),
        (False, {"min_volume": 5}, ["polymarket"]),
        (False, {"enabled": True}, ["polymarket", "manifold"]),
        (True, {"enabled": True}, []),
        (True, {"url": "http://127.0.0.1:1"}, ["manifold"]),
        (True, {"url": "http://127.0.0.1:1", "enabled": False}, []),
    ],
)
def test_which_services_are_on(offline, manifold, expected):
    settings = Settings.model_validate({"offline": offline, "mirrors": {"manifold": manifold}})
    assert [service.name for service in addresses(settings)] == expected


def test_status_names_the_markets_that_a_mirror_left_behind(user):
    with Services() as services:
        services.kalshi.add("1")
        user.configure(mirrors=services.settings("kalshi")).run("markets", "sync")
    assert "off:kalshi" not in user.attempt("status", "--json").json["notes"]
    told = user.configure().attempt("status", "--json").json["notes"]["off:kalshi"]
    assert "1 market of it cannot settle" in told and "max_markets = 0" in told
