"""The manual against the product: its references, its links and its tutorials."""

import re
import runpy
import shlex
import shutil

import pytest

from tests.support.home import ROOT, UserHome, real_data

DOCS = ROOT / "docs"


@pytest.mark.parametrize("name", ["settings.md", "commands.md"])
def test_a_reference_is_what_the_code_generates(name):
    page = runpy.run_path(DOCS / "generate.py")["page"]
    assert (DOCS / name).read_text(encoding="utf-8") == page(name), "Run docs/generate.py"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_page_and_its_heading():
    broken = []
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS.glob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []


@pytest.fixture
def follow(tmp_path, model, monkeypatch):
    """Runs a tutorial in a new home, offline, with OpenAI's models answered on loopback."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-key-for-the-tutorials")
    monkeypatch.setenv("OPENAI_BASE_URL", model.entry()["api_base"])
    user = UserHome(tmp_path / "home")

    def run(command):
        ran = user.run(*shlex.split(command)[1:])
        if user.home.settings_file.exists():
            settings = user.home.settings_file.read_text(encoding="utf-8")
            user.write("modelrank.toml", settings.replace("offline = false", "offline = true"))
        return [line.rstrip() for line in (ran.err + ran.out).splitlines()]

    def follow(name, first=None):
        if first:
            run(first)
        page = (DOCS / name).read_text(encoding="utf-8")
        for language, text in re.findall(r"^```(\w+)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE):
            if language == "markdown":
                user.mandate("elections", text)
                continue
            if language == "toml":
                settings = user.home.settings_file.read_text(encoding="utf-8")
                user.write("modelrank.toml", f"{settings}\n{text}")
                continue
            for line in text.splitlines():
                if line.startswith("$ "):
                    printed = run(line[2:])
                else:
                    assert line in printed
        return user

    return follow


@pytest.mark.slow
def test_the_tutorial_on_choosing_a_model(follow, model):
    shutil.copy(real_data("blf/tape.csv"), "blf.csv")
    user = follow("choosing.md")
    assert [body["model"] for body in model.bodies] == ["gpt-4o-mini"] * 175
    pick = user.run("--home", "backtest", "board", "--json").json["pick"]
    assert (pick["caught_up_rows"], pick["not_compared"]) == (175, [])


@pytest.mark.slow
def test_the_tutorial_for_authors(follow):
    user = follow("authoring.md", first="modelrank init")
    assert {call["purpose"] for call in user.export("calls")} == {"trial"}


@pytest.mark.slow
def test_the_tutorial_for_operators(follow):
    assert follow("running.md").export("forecasts")
