"""Two small models for the demo, from the user's Ollama or from Hugging Face."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from modelrank.config.errors import ModelRankError

FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
CHATML = (
    "{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)


@dataclass(frozen=True)
class SmallModel:
    name: str
    repository: str
    megabytes: int


SMALL_MODELS = (
    SmallModel("smollm2-135m", "HuggingFaceTB/SmolLM2-135M-Instruct", 272),
    SmallModel("smollm2-360m", "HuggingFaceTB/SmolLM2-360M-Instruct", 727),
)
DISK = "They take 0.6 GB of disk, and about 2 GB while they are converted."


def chat_models(url: str) -> list[str]:
    """The server's models that chat on this machine, smallest first."""
    listed = sorted(_request(url, "GET", "/api/tags")["models"] or [], key=lambda m: m["size"])
    names = [model["name"] for model in listed if not model.get("remote_host")]
    return [name.removesuffix(":latest") for name in names if _chats(url, name)]


def _chats(url: str, name: str) -> bool:
    shown = _request(url, "POST", "/api/show", json={"model": name})
    return "completion" in shown.get("capabilities", ["completion"])


def load(url: str, name: str, context_tokens: int) -> None:
    """Into memory, so that the first call is timed without it."""
    _request(
        url, "POST", "/api/generate", json={"model": name, "options": {"num_ctx": context_tokens}}
    )


def add_model(url: str, model: SmallModel) -> None:
    # Not in Hugging Face's own cache, where the full-size weights would stay for good.
    with TemporaryDirectory(prefix="modelrank-") as folder:
        files = {path.name: _upload(url, path) for path in _download(model, folder)}
    recipe = {
        "template": CHATML,
        "parameters": {"stop": ["<|im_end|>"]},
        "stream": False,
        "quantize": "q8_0",
    }
    _request(url, "POST", "/api/create", json={"model": model.name, "files": files, **recipe})


def _download(model: SmallModel, folder: str) -> list[Path]:
    from huggingface_hub import hf_hub_download

    try:
        return [Path(hf_hub_download(model.repository, name, cache_dir=folder)) for name in FILES]
    except Exception as error:  # network, disk and hub errors share no base
        raise ModelRankError(f"Could not download {model.repository}: {error}") from None


def _upload(url: str, path: Path) -> str:
    with path.open("rb") as file:
        digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        file.seek(0)
        _request(url, "POST", f"/api/blobs/{digest}", content=file)
    return digest


def _request(url: str, method: str, path: str, **body: Any) -> Any:
    try:
        response = httpx.request(method, url + path, timeout=600, trust_env=False, **body)
    except httpx.HTTPError as error:
        raise ModelRankError(f"Ollama at {url} did not answer {path}: {error}") from None
    if response.is_error:
        raise ModelRankError(f"Ollama at {url} refused {path}: {response.text[:300]}")
    return response.json() if response.content else None
