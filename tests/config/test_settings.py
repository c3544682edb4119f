import pytest

from modelrank.config.starter import PROPOSALS
from modelrank.router.prices import price_warnings
from tests.support.home import sighting

WRONG = """\
offline = true

[[models]]
name = "a"
model = "openai/a"

[[models]]
name = "b"
api_key_env = "sk-pasted-by-mistake"

[budget]
usd_per_dya = 5
usd_per_day = -1
"""


def test_faults_in_settings_mandates_and_tape_come_at_once_and_nothing_is_written(user):
    user.write("modelrank.toml", WRONG)
    user.mandate("copper", "---\ntitle: Copper\nkeywords: copper\nschedule: every 6\n---\nText.")
    ran = user.attempt("replay", user.tape([sighting(price="cheap")]))
    assert ran.code == 1 and not (user.path / "ledger.db").exists()
    for part in (
        "modelrank.toml:7: models.model is missing",
        "modelrank.toml:9: models.api_key_env must name an environment variable",
        'modelrank.toml:12: budget.usd_per_dya is not a known key. Did you mean "usd_per_day"?',
        "modelrank.toml:13: budget.usd_per_day should be greater than or equal to 0",
        'copper.md:4: schedule "every 6" has no unit. Try "every 6h" or a cron line.',
        "tape.csv:2: price",
    ):
        assert part in ran.err
    assert "sk-pasted" not in ran.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\noffline = yes", ":2: not valid TOML"),
        ("\noffline =\u00a0true", "holds a no-break space"),
        ("[[models]]\nname = \u201ca\u201d", "holds a left double quotation mark"),
        ("```toml\noffline = true\n```", "a Markdown fence"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "limit of 1 MB"),
        ("[budget]\nusd_per_day = nan", ":2: budget.usd_per_day"),
        ('[[models]]\nname = "a"\nmodel = "x"\n' * 2, 'two entries named "a"'),
    ],
    ids=range(8),
)
def test_a_bad_settings_file_is_refused(user, text, message):
    user.write("modelrank.toml", text)
    ran = user.attempt("board")
    assert ran.code == 1 and message in ran.err


@pytest.mark.slow
def test_init_proposes_priced_models_for_the_keys_that_are_set(user, monkeypatch):
    for variable in PROPOSALS:
        monkeypatch.setenv(variable, "a-secret-value")
    monkeypatch.delenv("XAI_API_KEY")
    user.run("init")
    assert user.home.settings().panels.enabled
    settings = user.home.settings()
    assert {model.api_key_env for model in settings.models} == set(PROPOSALS) - {"XAI_API_KEY"}
    assert price_warnings(settings) == []
    assert "a-secret-value" not in user.home.settings_file.read_text()


def test_init_without_keys_gives_an_empty_pool_and_never_overwrites(user):
    assert "pool is empty" in user.run("init").out and user.home.settings().models == ()
    user.write("modelrank.toml", "# mine")
    assert user.attempt("init").code == 1 and user.home.settings_file.read_text() == "# mine"


@pytest.mark.slow
def test_home_may_follow_the_command(user, tmp_path):
    user.run("init", "--home", tmp_path / "odd ?%20 name")
    user.run("board", f"--home={tmp_path / 'odd ?%20 name'}")
    assert (tmp_path / "odd ?%20 name" / "ledger.db").exists()
