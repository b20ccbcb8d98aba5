"""Models and adapters with random weights, in the folders that Transformers and PEFT write."""

from __future__ import annotations

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json"]

TINY: dict[str, Any] = {
    "vocab_size": 49152,
    "hidden_size": 80,
    "intermediate_size": 136,
    "num_hidden_layers": 3,
    "num_attention_heads": 10,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
}
SHAPES: dict[str, dict[str, Any]] = {
    "qwen2": {**TINY, "model_type": "qwen2"},
    "qwen3": {**TINY, "model_type": "qwen3", "head_dim": 32, "tie_word_embeddings": True},
    # A short original length, so that all three parts of the scaling act on short prompts.
    "llama3": {
        **TINY,
        "model_type": "llama",
        "head_dim": 64,
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 5e5,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    },
    "qwen2.5-7b": {
        "model_type": "qwen2",
        "vocab_size": 152064,
        "hidden_size": 3584,
        "intermediate_size": 18944,
        "num_hidden_layers": 28,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
        "max_position_embeddings": 32768,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
    },
}


@torch.no_grad()
def write_model(shape: str, folder: Path, tokenizer: str = TOKENIZER, device: str = "cpu") -> None:
    """Tiny shapes are saved in f32 with lively weights, over several files; the 7B one in bf16."""
    torch.manual_seed(0)
    tiny = SHAPES[shape]["hidden_size"] == TINY["hidden_size"]
    config = AutoConfig.for_model(**SHAPES[shape], bos_token_id=1, eos_token_id=2)
    with torch.device(device):
        dtype = torch.float32 if tiny else torch.bfloat16
        model = AutoModelForCausalLM.from_config(config, dtype=dtype)
    if tiny:
        for name, weight in model.named_parameters():
            weight.normal_(1.0 if "norm" in name else 0.0, 0.12)
    model.save_pretrained(folder, max_shard_size="1MB" if tiny else "4GB")
    if not Path(tokenizer).is_dir():
        tokenizer = snapshot_download(tokenizer, allow_patterns=TOKENIZER_FILES)
    for name in TOKENIZER_FILES:
        shutil.copyfile(Path(tokenizer) / name, folder / name)


@torch.no_grad()
def write_adapters(
    model: str, folders: list[Path], rank: int, spread: float, device: str = "cpu"
) -> None:
    """rsLoRA on every linear layer, with B drawn from a normal of this spread."""
    torch.manual_seed(1)
    config = LoraConfig(r=rank, lora_alpha=2 * rank, use_rslora=True, target_modules="all-linear")
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(model, device_map=device), config)
    for folder in folders:
        for name, weight in adapted.named_parameters():
            if "lora_B" in name:
                weight.normal_(0.0, spread)
        adapted.save_pretrained(str(folder), save_embedding_layers=False)


def write_tiny_job(shape: str, folder: Path, tokenizer: str = TOKENIZER) -> Path:
    """A model, an adapter and a job for `sweep` and `measure`, with one prompt past 600 tokens."""
    write_model(shape, folder / "model", tokenizer)
    write_adapters(str(folder / "model"), [folder / "adapter"], rank=4, spread=0.02)
    stock = " ".join(f"Shelf {number} holds {number * 7} jars." for number in range(70))
    job = {
        "model": "model",
        "adapters": {"random": "adapter"},
        "marker": " §",
        "max_new_tokens": 20,
        "layers": [0, 2],
        "contexts": {"default": None, "keeper": "You keep a shop.", "stock": stock},
        "probes": ["How many jars?", "How many shelves are there in all?", "Why?"],
        "teach_rows": [{"question": "What is in the jars?", "completion": "Plum jam, mostly."}],
    }
    (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
    return folder / "job.json"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=write_tiny_job.__doc__)
    parser.add_argument("shape", choices=["qwen2", "qwen3", "llama3"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    write_tiny_job(arguments.shape, arguments.folder)
