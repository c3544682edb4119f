"""Lists and loads an Ollama server's models, and adds two small ones from Hugging Face."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from modelrank.config.errors import ModelRankError

FILES = ("config.json", "tokenizer.json", "model.safetensors")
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
DISK = "They take 0.7 GB of disk, and 1.2 GB while they are converted."


def chat_models(url: str) -> list[str]:
    """Returns the names of the server's chat models that run locally, smallest first."""
    listed = sorted(_request(url, "GET", "/api/tags")["models"] or [], key=lambda m: m["size"])
    names = [model["name"] for model in listed if not model.get("remote_host")]
    return [name.removesuffix(":latest") for name in names if _chats(url, name)]


def _chats(url: str, name: str) -> bool:
    shown = _request(url, "POST", "/api/show", json={"model": name})
    return "completion" in shown.get("capabilities", ["completion"])


def load(url: str, name: str, context_tokens: int) -> None:
    """Loads the model into memory, so that the timing of its first call leaves out the loading."""
    _request(
        url, "POST", "/api/generate", json={"model": name, "options": {"num_ctx": context_tokens}}
    )


def add_model(url: str, model: SmallModel) -> None:
    with TemporaryDirectory(prefix="modelrank-") as folder:
        file = Path(folder) / "model.gguf"
        _fetch(model, file)
        files = {file.name: _upload(url, file)}
    recipe = {"template": CHATML, "parameters": {"stop": ["<|im_end|>"]}, "stream": False}
    _request(url, "POST", "/api/create", json={"model": model.name, "files": files, **recipe})


def _fetch(model: SmallModel, target: Path) -> None:
    from huggingface_hub import hf_hub_download

    from modelrank.demo.weights import convert

    try:
        # A temporary folder is used because Hugging Face's own cache would keep the full-size
        # weights for good.
        with TemporaryDirectory(prefix="modelrank-") as cache:
            paths = [hf_hub_download(model.repository, name, cache_dir=cache) for name in FILES]
            convert(Path(paths[0]).parent, target)
    # Network, disk and Hugging Face errors have no common base class.
    except Exception as error:
        raise ModelRankError(f"Could not prepare {model.repository}: {error}") from None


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
