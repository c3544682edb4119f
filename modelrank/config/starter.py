"""The commented settings file that `init` writes."""

import os
from collections.abc import Mapping

from modelrank.config.models import REASONING_OUTPUT_TOKENS

# A cheap and a stronger model for each key. All are in LiteLLM's price list.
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
# A running fleet picks up changes without a restart.

# With true, only your models are contacted, and sources that are given a url here.
offline = false

# The pool. Each wakeup rolls one of these, and cheaper ones come up more often.
# Reasoning counts against max_output_tokens. Only the tokens that a model uses are billed.
{pool}
# Any model that LiteLLM can reach will do. Keys stay in the environment.
# [[models]]
# name = "small"                        # its name on the board
# model = "openai/small"                # its LiteLLM id
# api_base = "http://127.0.0.1:4000/v1"
# api_key_env = "SMALL_KEY"
# input_usd_per_million = 1.0           # needed where LiteLLM lists no price
# output_usd_per_million = 4.0
# max_output_tokens = {output_tokens}             # the default, 4096, is too few to reason in

# A local model is charged for its electricity.
# [[models]]
# name = "llama"
# model = "ollama_chat/llama3.2"
# tokens_per_second = 200.0             # `modelrank doctor` measures this

[budget]
# A hard cap on all calls in one UTC day. Money is set aside before each call.
usd_per_day = 5.0
# usd_per_strategy_per_day = 0.25

# Where markets come from. Each service has terms of its own: see docs/services.md.
[mirrors.polymarket]
# Its terms are reported to bar financial firms from using the data without an agreement.
enabled = true
whole_events = true                   # open all of a question's outcomes, thinly traded ones too

[mirrors.kalshi]
# Off, since its Developer Agreement is reported to bar storing its data and benchmarking with it.
enabled = false
whole_events = true

[mirrors.manifold]
# Off, since its terms bar commercial or competing use that it has not approved.
enabled = false
whole_events = true

[panels]
# Every model answers a market's first review, so that they can be compared.
# `modelrank plan` says what that costs, and when a verdict is likely.
enabled = true
# budget_share = 0.5

[strategies]
# Your own mandates go in the strategies folder beside this file.
bundled = true
disabled = []

# Changing these makes results incomparable with earlier ones, so start a new window if you do.
# [sizing]
# kelly_fraction = 0.25
# min_edge = 0.03
"""


def proposed_pool(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variable that holds each proposed model's key, by model id."""
    return {
        model: variable
        for variable, models in PROPOSALS.items()
        if environment.get(variable, "").strip()
        for model in models
    }


def starter_settings(pool: Mapping[str, str]) -> str:
    entries = [
        f'[[models]]\nname = "{_name(model)}"\nmodel = "{model}"\napi_key_env = "{variable}"\n'
        f"max_output_tokens = {REASONING_OUTPUT_TOKENS}\ntimeout_seconds = 900\n"
        for model, variable in pool.items()
    ]
    return _TEMPLATE.format(
        pool="\n".join(entries) or "# No provider key was set, so it is empty.\n",
        output_tokens=REASONING_OUTPUT_TOKENS,
    )


def _name(model: str) -> str:
    name = model.rpartition("/")[2]
    return f"{name}-openrouter" if model.startswith("openrouter/") else name
