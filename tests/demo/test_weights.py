"""Adding a small model: from a loopback hub, through the conversion, to a loopback Ollama."""

import json
import tempfile
from hashlib import sha256

import gguf
import numpy as np
import pytest
from huggingface_hub import constants

from modelrank.config.errors import ModelRankError
from modelrank.demo.models import SMALL_MODELS, add_model
from tests.support.server import Response

WIDTH, HEADS = 32, 8
CONFIG = {
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
TOKENIZER = {
    "model": {"vocab": {"ab": 3, "a": 1, "<|im_end|>": 0, "b": 2}, "merges": ["a b"]},
    "added_tokens": [{"content": "<|im_end|>"}],
}
ROWS = np.repeat(np.arange(WIDTH, dtype=np.float32), WIDTH).reshape(WIDTH, WIDTH)
TENSORS = {
    "model.norm.weight": ROWS[:, 0],
    "model.layers.0.self_attn.q_proj.weight": ROWS,
    "model.layers.0.self_attn.k_proj.weight": ROWS,
    "model.layers.0.self_attn.v_proj.weight": ROWS,
}


def safetensors(kind):
    header, data = {}, b""
    for name, values in TENSORS.items():
        raw = gguf.quantize(values.copy(), gguf.GGMLQuantizationType.BF16).tobytes()
        span = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": span}
        data += raw
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


@pytest.fixture
def published(serve, monkeypatch, tmp_path):
    files = {
        "config.json": CONFIG,
        "tokenizer.json": TOKENIZER,
        "model.safetensors": safetensors("BF16"),
    }

    def answer(request):
        name = request.path.rpartition("/")[2]
        etag = sha256(name.encode()).hexdigest()
        return Response(files[name], headers={"ETag": etag, "X-Repo-Commit": "0" * 40})

    address = serve(answer).url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return files


def test_ollama_gets_one_8_bit_file_and_nothing_else_stays(published, serve, tmp_path):
    ollama = serve(lambda _: b"")
    add_model(ollama.url, SMALL_MODELS[0])
    assert list(tmp_path.iterdir()) == []
    upload, create = ollama.requests
    assert create.json["files"] == {"model.gguf": upload.path.removeprefix("/api/blobs/")}
    (tmp_path / "sent.gguf").write_bytes(upload.body)
    sent = gguf.GGUFReader(tmp_path / "sent.gguf")
    assert sent.fields["tokenizer.ggml.tokens"].contents() == ["<|im_end|>", "a", "b", "ab"]
    assert sent.fields["tokenizer.ggml.token_type"].contents() == [3, 1, 1, 1]
    assert sorted(x.tensor_type.name for x in sent.tensors) == ["F32", "Q8_0", "Q8_0", "Q8_0"]
    values = {x.name: gguf.dequantize(x.data, x.tensor_type) for x in sent.tensors}
    assert values["output_norm.weight"].tolist() == list(range(WIDTH))
    assert values["blk.0.attn_v.weight"] == pytest.approx(ROWS, rel=0.01)
    for name in ("blk.0.attn_q.weight", "blk.0.attn_k.weight"):
        assert values[name][:8, 0] == pytest.approx([0, 2, 1, 3, 4, 6, 5, 7], rel=0.01)


def test_weights_of_another_type_are_refused_and_not_misread(published, serve, tmp_path):
    published["model.safetensors"] = safetensors("F16")
    ollama = serve(lambda _: b"")
    with pytest.raises(ModelRankError, match="is F16, not BF16"):
        add_model(ollama.url, SMALL_MODELS[0])
    assert ollama.requests == []
    assert list(tmp_path.iterdir()) == []
