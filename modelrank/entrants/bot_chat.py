"""OpenAI's chat protocol as a bot uses it: what a request may hold, and the shape of a reply."""

import json
import time
import uuid
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator

from modelrank.config.models import ModelSettings
from modelrank.entrants.bot_door import CallRefused
from modelrank.forms.form import Json
from modelrank.router.request import Answer

# These reach LiteLLM. Any other key is left out, for it could be an address or a key of LiteLLM's.
_PASSED_ON = {
    *("tools", "tool_choice", "parallel_tool_calls", "response_format"),
    *("temperature", "top_p", "top_k", "seed", "stop", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "verbosity", "thinking"),
}
# To leave one of these out in silence would change what the bot's request means.
_NOT_OFFERED = {
    "logprobs": "Leave it out",
    "audio": "Leave it out",
    "functions": "Use tools",
    "web_search_options": "Its fees cannot be capped, so leave it out",
}
_ATTACHED = ("image_url", "video_url", "file")
_OF_A_MESSAGE = (
    *("tool_calls", "annotations", "refusal"),
    *("reasoning_content", "reasoning_details", "thinking_blocks"),
)


class _OpenObject(BaseModel):
    model_config = ConfigDict(extra="allow")


class _ChatMessage(_OpenObject):
    role: str
    content: str | list[Json] | None = None

    @field_validator("content")
    @classmethod
    def _holds_no_links(cls, content: str | list[Json] | None) -> str | list[Json] | None:
        """Money is set aside by a request's length, which says nothing of what a link leads to."""
        for part in content if isinstance(content, list) else ():
            if part.get("type") in _ATTACHED and '"data:' not in json.dumps(part):
                raise ValueError("a linked file cannot be capped. Send it as a data: URL")
        return content


class _FunctionTool(_OpenObject):
    # A provider's own tools have fees that no reservation would cover.
    type: Literal["function"]


class ModelChoice(_OpenObject):
    model: str


class ChatRequest(ModelChoice):
    messages: list[_ChatMessage] = Field(min_length=1)
    tools: list[_FunctionTool] | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    stream: bool | None = None
    n: Literal[1] | None = None

    def plain_messages(self) -> list[Json]:
        return [message.model_dump(exclude_unset=True) for message in self.messages]

    def options(self) -> Json:
        """Returns the request's options for LiteLLM. Raises CallRefused for one not offered."""
        given = self.model_dump(exclude={"messages"})
        for name, advice in _NOT_OFFERED.items():
            if given.get(name) not in (None, False):
                raise CallRefused(HTTPStatus.BAD_REQUEST, f"{name} is not offered. {advice}.")
        return {name: given[name] for name in sorted(_PASSED_ON) if given.get(name) is not None}

    def limited(self, model: ModelSettings) -> ModelSettings:
        """Returns the model with the request's limit on the reply, if that is below its own."""
        wanted = self.max_completion_tokens or self.max_tokens
        if wanted is None or wanted >= model.output_limit:
            return model
        return model.model_copy(update={"max_output_tokens": wanted})


Body = TypeVar("Body", bound=ModelChoice)


def read_body(kind: type[Body], body: bytes) -> Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        place = ".".join(map(str, error["loc"])) or "The body"
        raise CallRefused(HTTPStatus.BAD_REQUEST, f"{place}: {error['msg']}.") from None


def model_meant(name: str, models: Sequence[ModelSettings]) -> ModelSettings:
    """Returns the model with this name or id, ignoring providers' prefixes. Raises CallRefused."""
    bare = name.rpartition("/")[2]
    for fitting in (
        [model for model in models if model.name == name],
        [model for model in models if f"/{model.model}".endswith(f"/{name}")],
        [model for model in models if name.endswith(f"/{model.name}")],
        [model for model in models if model.model.rpartition("/")[2] == bare],
    ):
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            names = ", ".join(model.name for model in fitting)
            message = f'"{name}" fits several models. Ask for one by its name: {names}.'
            raise CallRefused(HTTPStatus.NOT_FOUND, message)
    names = ", ".join(model.name for model in models) or "none"
    advice = f"Add it to [[models]], or ask for one of these: {names}."
    raise CallRefused(HTTPStatus.NOT_FOUND, f'No model is named "{name:.100}". {advice}')


def completion(asked: ChatRequest, answer: Answer[str]) -> Json:
    """Returns the reply as OpenAI would send it, or as one chunk if a stream was asked for."""
    message: dict[str, Any] = {"role": "assistant", "content": answer.reply}
    message |= {name: answer.detail[name] for name in _OF_A_MESSAGE if answer.detail.get(name)}
    if uses := message.get("tool_calls"):
        message["content"] = answer.reply or None
        if asked.stream:
            message["tool_calls"] = [use | {"index": index} for index, use in enumerate(uses)]
    choice = {"index": 0, "finish_reason": answer.detail.get("finish_reason") or "stop"}
    choice["delta" if asked.stream else "message"] = message
    read, written = answer.tokens
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion.chunk" if asked.stream else "chat.completion",
        "created": int(time.time()),
        "model": asked.model,
        "choices": [choice],
        "usage": usage,
    }
