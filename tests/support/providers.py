"""Thirteen providers on loopback, each in its own wire format.

The shapes are model-written, after the providers' documentation and their users' reports.
"""

import json
from dataclasses import dataclass, field

from tests.support.server import Response

READ, WRITTEN = 1000, 100


@dataclass(frozen=True)
class Said:
    """What a model did, whatever the format. `ending` is stop, cut or refused."""

    text: str
    reasoning: int = 0
    cached: int = 0
    ending: str = "stop"
    read: float = READ


@dataclass(frozen=True)
class Provider:
    """`rates` are dollars per million tokens read, written and cached. `faults` are by kind."""

    model: str
    rates: tuple
    faults: dict = field(default_factory=dict)
    listed: bool = True
    path: str = "/v1"

    def entry(self, url, name="m", **more):
        entry = {"name": name, "model": self.model, "api_base": url + self.path}
        entry["max_output_tokens"] = 4096
        if not self.listed:
            names = "input", "output", "cached_input"
            entry |= {f"{n}_usd_per_million": usd for n, usd in zip(names, self.rates, strict=True)}
        return entry | more

    def cost(self, said):
        read, written, cached = self.rates
        usd = (READ - said.cached) * read + said.cached * cached
        return (usd + (WRITTEN + said.reasoning) * written) / 1e6

    def reply(self, said):
        ending = {"stop": "stop", "cut": "length", "refused": "content_filter"}[said.ending]
        choice = {"index": 0, "finish_reason": ending, "message": self.message(said)}
        body = {"id": "r", "object": "chat.completion", "created": 1, "choices": [choice]}
        return Response(body | {"model": self.model.partition("/")[2], "usage": self.usage(said)})

    def message(self, said):
        thoughts = {"reasoning_content": "Let me think."} if said.reasoning else {}
        return {"role": "assistant", "content": said.text, **thoughts}

    def usage(self, said):
        return {
            "prompt_tokens": said.read,
            "completion_tokens": WRITTEN + said.reasoning,
            "total_tokens": said.read + WRITTEN + said.reasoning,
            "prompt_tokens_details": {"cached_tokens": said.cached},
            "completion_tokens_details": {"reasoning_tokens": said.reasoning},
        }

    def error(self, status, message, code=None):
        return {"error": {"message": message, "type": code or "error", "param": None, "code": code}}

    def fault(self, kind):
        status, message, code, *headers = (FAULTS | self.faults)[kind]
        return Response(self.error(status, message, code), status, *headers)

    def format_of(self, body):
        return body.get("response_format", {"type": "none"})["type"]


class OpenAI(Provider):
    def reply(self, said):
        reply = super().reply(said)
        if said.ending == "refused":
            message = {"role": "assistant", "content": None, "refusal": "I can't help with that."}
            reply.body["choices"][0] |= {"finish_reason": "stop", "message": message}
        return reply

    def message(self, said):
        return {"role": "assistant", "content": said.text, "refusal": None}


class Anthropic(Provider):
    def reply(self, said):
        thinking = [{"type": "thinking", "thinking": "Let me think.", "signature": "s"}]
        usage = {
            "input_tokens": said.read - said.cached,
            "cache_read_input_tokens": said.cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": WRITTEN + said.reasoning,
        }
        ending = {"stop": "end_turn", "cut": "max_tokens", "refused": "refusal"}[said.ending]
        content = [*(thinking if said.reasoning else []), {"type": "text", "text": said.text}]
        body = {"id": "msg_1", "type": "message", "role": "assistant", "content": content}
        name = self.model.partition("/")[2]
        return Response(body | {"model": name, "stop_reason": ending, "usage": usage})

    def error(self, status, message, code=None):
        return {"type": "error", "error": {"type": code or "api_error", "message": message}}

    def format_of(self, body):
        bound = "output_format" in body or "format" in body.get("output_config", {})
        return "json_schema" if bound else "none"


class Gemini(Provider):
    def reply(self, said):
        ending = {"stop": "STOP", "cut": "MAX_TOKENS", "refused": "SAFETY"}[said.ending]
        content = {"content": {"role": "model", "parts": [{"text": said.text}]}}
        usage = {
            "promptTokenCount": said.read,
            "candidatesTokenCount": WRITTEN,
            "thoughtsTokenCount": said.reasoning,
            "cachedContentTokenCount": said.cached,
            "totalTokenCount": said.read + WRITTEN + said.reasoning,
        }
        candidate = {"finishReason": ending, "index": 0} | (content if said.text else {})
        return Response({"candidates": [candidate], "usageMetadata": usage})

    def error(self, status, message, code=None):
        return {"error": {"code": status, "message": message, "details": [code] if code else []}}

    def format_of(self, body):
        names = " ".join(body["generationConfig"]).lower()
        return "json_schema" if "schema" in names else "json_object" if "mime" in names else "none"


class XAI(Provider):
    """Reasoning is outside `completion_tokens`."""

    def usage(self, said):
        return super().usage(said) | {"completion_tokens": WRITTEN}

    def error(self, status, message, code=None):
        return {"code": code or "Some error", "error": message}


class DeepSeek(Provider):
    def usage(self, said):
        usage = super().usage(said)
        del usage["prompt_tokens_details"]
        missed = said.read - said.cached
        return usage | {"prompt_cache_hit_tokens": said.cached, "prompt_cache_miss_tokens": missed}


class OpenRouter(Provider):
    """It states the cost, which is that of whichever provider it chose."""

    def message(self, said):
        return {"role": "assistant", "content": said.text, "reasoning": "Let me think."}

    def usage(self, said):
        stated = {"upstream_inference_cost": self.cost(said)}
        cost = {"cost": self.cost(said), "is_byok": False, "cost_details": stated}
        return super().usage(said) | (cost if said.read == READ else {})

    def error(self, status, message, code=None):
        return {"error": {"code": status, "message": message, "metadata": {"reason": code}}}


class Moonshot(Provider):
    def usage(self, said):
        counts = {k: v for k, v in super().usage(said).items() if not k.endswith("details")}
        return counts | {"cached_tokens": said.cached}


class Groq(Provider):
    def reply(self, said):
        reply = super().reply(said)
        reply.body["usage"] |= {"queue_time": 0.02, "total_time": 0.31}
        reply.body |= {"x_groq": {"id": "req_1"}, "service_tier": "on_demand"}
        return reply


class Mistral(Provider):
    def message(self, said):
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me think."}]}
        parts = [thinking, {"type": "text", "text": said.text}]
        return {"role": "assistant", "content": parts if said.reasoning else said.text}

    def error(self, status, message, code=None):
        return {"object": "error", "message": message, "type": code, "param": None, "code": None}


class Proxy(Provider):
    def entry(self, url, name="m", **more):
        return super().entry(url, name, api_key_env="STAND_IN_KEY", **more)

    def reply(self, said):
        cost = {"x-litellm-response-cost": self.cost(said)} if said.read == READ else {}
        return Response(super().reply(said).body, headers={"x-litellm-call-id": "1", **cost})


class VLLM(Provider):
    def message(self, said):
        return {"role": "assistant", "content": said.text, "reasoning": None, "tool_calls": []}

    def error(self, status, message, code=None):
        return {"error": {"message": message, "type": code, "param": None, "code": status}}


class LMStudio(Provider):
    def message(self, said):
        thoughts = '<think>A draft: {"m1": {"probability_percent": 5}}</think>' * bool(
            said.reasoning
        )
        return {"role": "assistant", "content": thoughts + said.text}

    def error(self, status, message, code=None):
        return {"error": message}


QUOTA = "You exceeded your current quota, please check your plan and billing details."
INVALID = "invalid_request_error"
# The status, message, code and perhaps headers of each kind, where a provider has none of its own.
FAULTS = {
    "key": (401, "Incorrect API key provided.", "invalid_api_key"),
    "credit": (402, "Insufficient Balance", None),
    "forbidden": (403, "This key may not use this model.", "permission_error"),
    "id": (404, "The model does not exist.", "model_not_found"),
    "too long": (400, "This model's maximum context length is exceeded.", INVALID),
    "too large": (413, "Request too large.", "request_too_large"),
    "unprocessable": (422, "A field has the wrong type.", INVALID),
    "content": (400, "The prompt was flagged by our usage policy.", "invalid_prompt"),
    "format": (400, "'response_format' of type 'json_schema' is not supported.", INVALID),
    "rate": (429, "Rate limit reached. See billing.", "rate_limit", {"Retry-After": 2}),
    "long wait": (429, "Rate limit reached.", "rate_limit", {"Retry-After": 3000}),
    "408": (408, "The request timed out.", None),
    "500": (500, "Internal error.", None),
    "502": (502, "Bad gateway.", None),
    "overloaded": (503, "The model is overloaded.", None),
    "504": (504, "Gateway time-out.", None),
}
_DELAY = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "2s"}
_DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}], **_DELAY}
_UPGRADE = "Upgrade at https://console.groq.com/settings/billing"
PROVIDERS = {
    "anthropic": Anthropic(
        "anthropic/claude-sonnet-5-5",
        (2, 10, 0.1),
        {
            "credit": (400, "Your credit balance is too low to access the API.", INVALID),
            "content": (400, "Output blocked by content filtering policy", INVALID),
            "format": (400, "The compiled grammar is too large.", INVALID),
            "overloaded": (529, "Overloaded", "overloaded_error"),
        },
        path="",
    ),
    "openai": OpenAI(
        "openai/gpt-6.2-sol", (2, 10, 0.1), {"credit": (429, QUOTA, "insufficient_quota")}
    ),
    "gemini": Gemini(
        "gemini/gemini-3.8-flash",
        (0.75, 3.75, 0.075),
        {
            "key": (400, "API key not valid.", {"reason": "API_KEY_INVALID"}),
            "credit": (429, QUOTA, _DAILY),
            "rate": (429, QUOTA, _DELAY),
            "format": (400, "The specified schema has too many states for serving.", None),
        },
        path="",
    ),
    "xai": XAI(
        "xai/grok-4.7",
        (2, 6, 0.5),
        {
            "key": (400, "Incorrect API key provided: xa***.", "Invalid argument"),
            "credit": (429, "Your team has reached its monthly spending limit.", None),
            "content": (403, "Content violates usage guidelines. SAFETY_CHECK_TYPE_BIO", None),
        },
    ),
    # Its list price changes with the hour, so these are set. The list has a test of its own.
    "deepseek": DeepSeek(
        "deepseek/deepseek-v4-pro",
        (1.32, 3.96, 0.044),
        {
            "id": (400, "Model Not Exist", INVALID),
            "content": (400, "Content Exists Risk", INVALID),
            "format": (400, "This response_format type is unavailable now", INVALID),
        },
        listed=False,
    ),
    "openrouter": OpenRouter(
        "openrouter/deepseek/deepseek-v4-pro",
        (1.1, 2.2, 0.3),
        {
            "id": (400, "deepseek/x is not a valid model ID", None),
            "credit": (402, "This request requires more credits, or fewer max_tokens.", None),
            "content": (403, "This model requires moderation. Your input was flagged.", None),
            "rate": (402, "Add credits.", "in_flight_budget_exhausted", {"Retry-After": 2}),
        },
    ),
    "moonshot": Moonshot(
        "moonshot/kimi-k3.1-pro",
        (2, 10, 0.2),
        {
            "credit": (429, "Your account is suspended.", "exceeded_current_quota_error"),
            "content": (400, "The request was considered high risk.", "content_filter"),
            "rate": (429, "Max RPM: 3, please try again after 2 seconds", "rate_limit_reached"),
        },
    ),
    "qwen": Provider(
        "dashscope/qwen4-max",
        (1.5, 4.5, 0.075),
        {
            "credit": (400, "Make sure your account is in good standing.", "Arrearage"),
            "content": (400, "Input data may be inappropriate.", "data_inspection_failed"),
        },
    ),
    "groq": Groq(
        "groq/openai/gpt-oss-120b",
        (0.33, 0.71, 0.165),
        {
            "id": (400, "The model has been decommissioned.", "model_decommissioned"),
            "rate": (429, f"Please try again in 2s. {_UPGRADE}", "rate_limit_exceeded"),
            "long wait": (429, f"Please try again in 50m0.5s. {_UPGRADE}", "rate_limit_exceeded"),
            "too large": (413, f"Request too large. {_UPGRADE}", "rate_limit_exceeded"),
            "overloaded": (498, "Flex tier capacity exceeded.", "capacity_exceeded"),
        },
    ),
    "mistral": Mistral(
        "mistral/magistral-medium-latest",
        (1.5, 7.5, 0.15),
        {"id": (400, "Invalid model: x", "invalid_model")},
    ),
    "proxy": Proxy(
        "litellm_proxy/alias",
        (3, 9, 1),
        {
            "id": (400, "Invalid model name passed in model=alias.", None),
            "credit": (400, "Budget has been exceeded! Max budget: 1.0", "budget_exceeded"),
        },
    ),
    "vllm": VLLM("hosted_vllm/own", (1, 2, 0.5), listed=False),
    "lm_studio": LMStudio(
        "lm_studio/own",
        (1, 2, 0.5),
        {"format": (400, "'response_format.type' must be 'json_schema' or 'text'", None)},
        listed=False,
    ),
}


def forecast(percent=70):
    view = {"reason": "Because.", "probability_percent": percent}
    return json.dumps({"m1": view, "hold": False, "notes": ""})


def lost(reply):
    """The connection drops in the middle of the body."""
    whole = json.dumps(reply.body).encode()
    return Response(whole[:40], headers={"Content-Length": len(whole), "Connection": "close"})
