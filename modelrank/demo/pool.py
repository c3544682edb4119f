"""Provides the demo's models, by finding local ones or installing them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.config.settings import cache_folder
from modelrank.demo import models, ollama
from modelrank.demo.models import SMALL_MODELS, SmallModel

Say = Callable[[str], None]
POOL_SIZE = 2
CONTEXT_TOKENS = 4096


@contextmanager
def local_pool(wanted: Sequence[str], offline: bool, say: Say) -> Iterator[list[ModelSettings]]:
    """Yields the settings of local models that are loaded and ready to call.

    They are the `wanted` models, or else the two smallest that Ollama has, with small ones
    downloaded if it has too few. A server that this starts is stopped when the `with` block ends.
    """
    with ExitStack() as started:
        if url := ollama.running_url():
            say(f"Using your Ollama at {url}.")
        else:
            program = ollama.installed_program() or _install(offline, say)
            url = started.enter_context(ollama.own_server(program, say))
            say(f"Started an Ollama for the demo. It keeps its models in {cache_folder()}.")
        names = _choose(url, wanted, offline, say)
        for name in names:
            models.load(url, name, CONTEXT_TOKENS)
        yield [_settings(url, name) for name in names]


def _install(offline: bool, say: Say) -> Path:
    total = ollama.DOWNLOAD_MB + sum(model.megabytes for model in SMALL_MODELS)
    _announce(f"Ollama and two small models, about {total:,} MB in all", offline, say)
    return ollama.install_program()


def _choose(url: str, wanted: Sequence[str], offline: bool, say: Say) -> list[str]:
    present = models.chat_models(url)
    names = list(dict.fromkeys(name.removesuffix(":latest") for name in wanted))
    names = names or present[:POOL_SIZE]
    spare = [model for model in SMALL_MODELS if model.name not in present]
    missing = [m for m in spare if m.name in names] if wanted else spare[: POOL_SIZE - len(names)]
    for name in set(names) - set(present) - {model.name for model in missing}:
        raise ModelRankError(
            f'Ollama has no model "{name}". It has: {", ".join(present) or "none"}.'
        )
    if missing and not (offline and present and not wanted):
        _add(url, missing, offline, say)
        names += [model.name for model in missing if model.name not in names]
    return names


def _add(url: str, missing: Sequence[SmallModel], offline: bool, say: Say) -> None:
    listed = " and ".join(f"{model.repository} ({model.megabytes} MB)" for model in missing)
    _announce(listed, offline, say)
    say(models.DISK)
    # Converting one model at a time, the largest first, needs the least disk space.
    for model in sorted(missing, key=lambda model: -model.megabytes):
        models.add_model(url, model)


def _announce(what: str, offline: bool, say: Say) -> None:
    """Tells the user what is about to be downloaded, or raises an error if `offline` is set."""
    if offline:
        raise ModelRankError(
            f"The demo needs to download {what}, but the settings say offline = true. "
            "Change that, or start an Ollama that has a model."
        )
    say(f"Downloading {what}.")


def _settings(url: str, name: str) -> ModelSettings:
    return ModelSettings(
        name=name,
        model=f"ollama_chat/{name}",
        api_base=url,
        context_tokens=CONTEXT_TOKENS,
        timeout_seconds=600,
        params={"think": False},
    )
