"""The commented settings file that `init` writes. Apart from the models, it holds only defaults."""

import os
import textwrap
from collections.abc import Iterable, Mapping

# These are the models that `init` proposes for each provider's key that it finds, the cheaper one
# first. All are in LiteLLM's price list.
PROPOSALS = {
    "ANTHROPIC_API_KEY": ("anthropic/claude-haiku-5-5", "anthropic/claude-sonnet-5-5"),
    "OPENAI_API_KEY": ("openai/gpt-6-luna", "openai/gpt-6.2-sol"),
    "GEMINI_API_KEY": ("gemini/gemini-3.8-flash", "gemini/gemini-4-carbon"),
    "XAI_API_KEY": ("xai/grok-4.7",),
    "DEEPSEEK_API_KEY": ("deepseek/deepseek-v4-pro",),
    "MOONSHOT_API_KEY": ("moonshot/kimi-k3.1-pro",),
    "DASHSCOPE_API_KEY": ("dashscope/qwen4-max",),
    "OPENROUTER_API_KEY": ("openrouter/deepseek/deepseek-v4-pro",),
}

_TEMPLATE = """\
# ModelRank's settings. Any part may be left out; docs/settings.md lists them all.
# `modelrank run` picks up changes without a restart.

# With true, only your models are contacted, and sources that are given a url here.
offline = false

# The models that compete. One is drawn at random for each turn, and cheaper ones more often.
# Each model's provider is contacted. Only the tokens that a model uses are billed.
{pool}
# Any model that LiteLLM can reach will do. Keys stay in the environment.
# [[models]]
# name = "small"                        # its name on the board
# model = "openai/small"                # its LiteLLM id
# api_base = "http://127.0.0.1:4000/v1"
# api_key_env = "SMALL_KEY"
# input_usd_per_million = 1.0           # needed where LiteLLM lists no price
# output_usd_per_million = 4.0
# max_output_tokens = 8000              # needed where it refuses the default, 32000

# A local model is charged for its electricity.
# [[models]]
# name = "llama"
# model = "ollama_chat/llama3.2"
# tokens_per_second = 200.0             # `modelrank doctor` measures this

[budget]
# A hard cap on all calls in one UTC day. Money is set aside before each call.
usd_per_day = 5.0
# usd_per_strategy_per_day = 0.25

# The sections below name every other service that is contacted. Each has terms of its own: see
# docs/services.md. To leave one alone, set enabled = false.

# Where markets come from.
[mirrors.polymarket]
# Polymarket's terms are reported to bar financial firms from using its data without an agreement.
enabled = true

[mirrors.kalshi]
# Off, since its Developer Agreement is reported to bar storing its data and benchmarking with it.
enabled = false

[mirrors.manifold]
# Off, since its terms bar commercial or competing use that it has not approved.
enabled = false

# Where news comes from. These are sent searches made from the markets and the strategies.
[evidence.google_news]                  # Google News
enabled = true

[evidence.gdelt]                        # GDELT
enabled = true

[evidence.exa]                          # Exa, which is paid: only if EXA_API_KEY is set
enabled = true

# Where generated questions, their answers and data series come from.
[sources.fred]                          # FRED, which often stalls without a free FRED_API_KEY
enabled = true

[sources.sec]                           # the SEC: only once it is given a contact
enabled = true
# contact = "Acme ops@acme.example"

[sources.openfda]                       # openFDA
enabled = true

[sources.clinicaltrials]                # ClinicalTrials.gov
enabled = true

[sources.federal_register]              # the Federal Register
enabled = true

[sources.crypto]                        # Binance, or Binance.US where that refuses
enabled = true

[panels]
# Every model answers a market when it is first asked, so that they can be compared.
# `modelrank plan` says what that costs, and when the best is likely to be known.
enabled = true
# budget_share = 0.5

[strategies]
# Your own strategies go in the strategies folder beside this file.
{feeds}
bundled = true
disabled = []

# A change to these starts the leaderboard afresh, since bets are then unlike the earlier ones.
# [sizing]
# kelly_fraction = 0.25
# min_edge = 0.03
"""


def proposed_pool() -> dict[str, str]:
    """Returns the proposed models whose keys are set, as a map from model id to key variable."""
    return {
        model: variable
        for variable, models in PROPOSALS.items()
        if os.environ.get(variable, "").strip()
        for model in models
    }


def starter_settings(pool: Mapping[str, str], feed_hosts: Iterable[str]) -> str:
    entries = [
        f'[[models]]\nname = "{_name(model)}"\nmodel = "{model}"\napi_key_env = "{variable}"\n'
        '# released = YYYY-MM-DD                 # or cutoff = "YYYY-MM", for catch-up and replay\n'
        for model, variable in pool.items()
    ]
    feeds = f"The bundled ones read news feeds from {', '.join(sorted(feed_hosts))}."
    return _TEMPLATE.format(
        pool="\n".join(entries) or "# No provider key was set, so it is empty.\n",
        feeds=textwrap.fill(feeds, 100, initial_indent="# ", subsequent_indent="# "),
    )


def _name(model: str) -> str:
    name = model.rpartition("/")[2]
    return f"{name}-openrouter" if model.startswith("openrouter/") else name
