"""There is one set of defaults: a home without settings runs as one that `init` made."""

import tomllib
from urllib.parse import urlsplit

from pydantic import BaseModel

from modelrank.config.models import ModelSettings
from modelrank.config.section import Source
from modelrank.config.settings import Settings
from modelrank.config.starter import PROPOSALS
from modelrank.mirrors.sync import addresses
from modelrank.strategies.loader import read_bundled
from tests.support.home import ROOT


def services_in(section, path=()):
    for name, value in section:
        if isinstance(value, Source):
            yield ".".join((*path, name)), value
        elif isinstance(value, BaseModel):
            yield from services_in(value, (*path, name))


def test_init_writes_nothing_but_defaults_and_models(user, monkeypatch):
    for variable in PROPOSALS:
        monkeypatch.setenv(variable, "a-secret-value")
    user.run("init")
    written = user.home.settings().model_dump(exclude={"models"})
    assert written == Settings().model_dump(exclude={"models"})
    models = tomllib.loads(user.home.settings_file.read_text())["models"]
    assert {key for model in models for key in model} == {"name", "model", "api_key_env"}


def test_hand_written_settings_have_panels_room_to_reason_and_no_kalshi():
    settings, model = Settings(), ModelSettings(name="a", model="openai/gpt-6.2-sol")
    assert [service.name for service in addresses(settings)] == ["polymarket"]
    assert settings.panels.enabled and settings.mirrors.polymarket.whole_events
    assert (model.output_limit, model.timeout_seconds) == (32_000, 900)
    assert settings.budget.usd_per_day == 5.0


def test_the_file_names_every_service_that_will_be_contacted(user):
    user.run("init")
    text = user.home.settings_file.read_text()
    contacted = {name for name, service in services_in(Settings()) if service.enabled}
    # ForecastBench is contacted only by `replay --download`.
    assert {name for name in contacted if f"[{name}]" not in text} == {"forecastbench"}
    feeds = [feed for mandate in read_bundled().checked().values() for feed in mandate.front.feeds]
    assert feeds and all(urlsplit(feed).hostname in text for feed in feeds)


def test_the_changelog_begins_with_this_release():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (ROOT / "CHANGELOG.md").read_text().startswith(f"# Changelog\n\n## {version}\n")
