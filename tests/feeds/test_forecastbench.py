import io
import json
import zipfile

import pytest

from modelrank.config.errors import InputError
from modelrank.feeds import forecastbench_download
from modelrank.feeds.forecastbench import group_by_wording, read_forecastbench
from tests.support.home import real_data
from tests.support.server import Response


def question(name, **more):
    return {
        "id": name,
        "source": "manifold",
        "question": f"Will {name} happen?",
        "background": "<p>Salt &amp; pepper</p>",
        "market_info_close_datetime": "2026-06-01",
        "freeze_datetime": "2026-01-10T00:00:00+00:00",
        "freeze_datetime_value": "0.4",
        **more,
    }


def sets(questions):
    rows = [
        {
            "id": name,
            "source": "manifold",
            "resolution_date": day,
            "resolved_to": to,
            "resolved": ok,
        }
        for name, day, to, ok in [
            ("won", "2026-01-20", 1.0, True),
            ("priced", "2026-01-20", 1.0, False),
            ("late", "2026-01-10", 0.0, True),
        ]
    ]
    return {
        "question_sets/2026-01-18-llm.json": json.dumps({"questions": questions}, indent=1),
        "question_sets/latest-llm.json": "2026-01-18-llm.json",
        "resolution_sets/2026-01-18_resolution_set.json": json.dumps({"resolutions": rows}),
    }


@pytest.mark.slow
def test_a_download_is_replayed_with_only_real_outcomes(user, model, serve):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        asked = [*map(question, ("won", "priced", "late")), question("series", source="fred")]
        for name, text in sets(asked).items():
            files.writestr(f"repo-main/datasets/{name}", text)
        files.writestr("../question_sets/../../escape.json", "{}")
    source = serve(lambda _: Response(archive.getvalue()))
    user.configure(model.entry(), forecastbench={"url": source.url})
    assert "Skipped 1 " in user.run("replay", user.path / "fb", "--download").err
    assert {m["id"]: (m["outcome"], m["decided_at"]) for m in user.export("markets")} == {
        "manifold:won": ("YES", "2026-01-21T00:00:00Z"),
        "manifold:priced": ("", ""),
        "manifold:late": ("NO", "2026-01-11T00:00:00Z"),
    }
    assert {bet["market"] for bet in user.export("bets")} == {"manifold:won", "manifold:priced"}
    assert "Salt & pepper" in str(model.bodies) and not list(user.path.parent.rglob("escape.json"))


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ([1, 3], "2026-01-01-llm.json unpacks to 3 MB, over the limit of 2 MB"),
        ([2, 2, 2], "unpacks to 6 MB, over the limit of 5 MB"),
    ],
)
def test_an_archive_past_a_limit_is_refused_whole(user, model, serve, monkeypatch, sizes, message):
    monkeypatch.setattr(forecastbench_download, "MAX_BYTES", 2_000_000)
    monkeypatch.setattr(forecastbench_download, "MAX_UNPACKED_BYTES", 5_000_000)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        for day, size in enumerate(sizes):
            files.writestr(f"question_sets/2026-01-0{day}-llm.json", " " * size * 1_000_000)
    source = serve(lambda _: Response(archive.getvalue()))
    user.configure(model.entry(), forecastbench={"url": source.url})
    ran = user.attempt("replay", user.path / "fb", "--download")
    assert (ran.code, message in ran.err, list(user.path.glob("fb*"))) == (1, True, [])


def test_nothing_is_downloaded_while_offline(user, model):
    ran = user.configure(model.entry()).attempt("replay", user.path / "fb", "--download")
    assert ran.code == 1 and "offline" in ran.err


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"freeze_datetime_value": "7"}, "between 0 and 1"), ({"question": None}, "is missing")],
)
def test_a_bad_entry_is_named_with_its_line(tmp_path, fault, message):
    for name, text in sets([question("won"), question("odd") | fault]).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"llm.json:13: question odd: .*{message}"):
        read_forecastbench(tmp_path)


@pytest.mark.slow
def test_the_real_sets():
    tape = read_forecastbench(real_data("forecastbench"))
    assert (len(tape.listings), len(tape.endings)) == (3250, 825)
    ended = [x for x in tape.listings if x.id in tape.endings]
    assert sum(x.time >= tape.endings[x.id].halts_at for x in ended) == 5


def test_questions_about_one_event_share_a_group():
    groups = group_by_wording(
        {
            "a": "Will Ana Ruiz win the 2028 Lakeside mayoral election?",
            "b": "Will copper close above $5 in March?",
            "c": "Will Bo Chen win the 2028 Lakeside mayoral election?",
            "d": "Will copper close above $6 in March?",
            "e": "Will Bo Chen visit Peru?",
        }
    )
    assert groups == {"a": "a", "b": "b", "c": "a", "d": "b", "e": "e"}
