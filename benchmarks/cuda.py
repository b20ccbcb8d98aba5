"""Checks a CUDA worker against its own CPU path, then times it on a model of Qwen2.5-7B's shape."""

from __future__ import annotations

import argparse
import hashlib
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

import random_models
from against_peer import compare, timed, write_job

ANSWER_TOKENS = 150
PROBES = 50


def gaps(a: Any, b: Any) -> Iterator[float]:
    """The differences between the floats of two rows; infinite where anything else differs."""
    if isinstance(a, dict):
        for key in a:
            yield from gaps(a[key], b[key])
    elif isinstance(a, list) and len(a) == len(b):
        for pair in zip(a, b, strict=True):
            yield from gaps(*pair)
    else:
        yield abs(a - b) if isinstance(a, float) else 0.0 if a == b else float("inf")


def fingerprint(path: Path) -> str:
    content = hashlib.file_digest(path.open("rb"), "sha256").hexdigest()
    pointer = "version https://git-lfs.github.com/spec/v1\n"
    pointer += f"oid sha256:{content}\nsize {path.stat().st_size}\n"
    return hashlib.sha1(f"blob {len(pointer)}\0{pointer}".encode()).hexdigest()


def digest(files: list[Path]) -> str:
    """How Spillway names a model."""
    names = json.dumps([fingerprint(path) for path in files], separators=(",", ":"))
    return hashlib.sha256(names.encode()).hexdigest()


def train(
    worker: str, model: Path, device: str, dtype: str, steps: int, answer_tokens: int, rank: int
) -> tuple[list[float], float, int]:
    """Trains through a job folder. Gives the losses, the seconds and the GPU's peak megabytes."""
    draw = random.Random(0)
    rows = [
        {
            "prompt": [1, 9690, 198, 100 + row % 4, *draw.choices(range(100, 40000), k=40)],
            "answer": draw.choices(range(100, 40000), k=answer_tokens),
            "ending": [20850, 2] if row % 2 else [2],
        }
        for row in range(16 * steps)
    ]
    recipe = {"rank": rank, "learning_rate": 1e-4, "warmup": 0, "kl_weight": 1}
    job = {
        "format": 1,
        "numerics": 1,
        "model": str(model),
        "model_hash": digest([model / "config.json", *sorted(model.glob("*.safetensors"))]),
        "dtype": dtype,
        "tokens": {"markers": [20850], "eos": 2, "stops": [2]},
    }
    shard = {"train": {"key": "k", "task": {"recipe": recipe, "seed": 1, "rows": rows}}}
    with tempfile.TemporaryDirectory() as scratch:
        for part in ["shards", "results", "adapters", "drafts"]:
            Path(scratch, part).mkdir()
        Path(scratch, "job.json").write_text(json.dumps(job))
        Path(scratch, "shards", "0").write_text(json.dumps(shard))
        command = [worker, "work", scratch, "--idle-seconds", "0", "--device", device]
        process, peak = subprocess.Popen(command), 0
        while process.poll() is None:
            free, total = torch.cuda.mem_get_info()
            peak = max(peak, (total - free) // 10**6)
            time.sleep(0.1)
        result = json.loads(Path(scratch, "results", "0").read_text())
    return result["replies"][0][1]["trained"]["losses"], result["seconds"], peak


def check_agreement(worker: str, scratch: Path, tokenizer: str) -> bool:
    agrees = True
    for shape in ["qwen2", "qwen3", "llama3"]:
        job = random_models.write_tiny_job(shape, scratch / shape, tokenizer)
        for command in ["sweep", "measure"]:
            run = [worker, command, str(job)]
            cpu, gpu = timed(run).rows, timed([*run, "--device", "cuda"]).rows
            narrow = timed([*run, "--device", "cuda", "--dtype", "bf16"]).rows
            gap = max(gaps(cpu, gpu))
            moved = [
                abs(a["base"]["logp_marker"] - b["base"]["logp_marker"])
                for a, b in zip(cpu, narrow, strict=True)
                if "base" in a and a["token_ids"] == b["token_ids"]
            ]
            print(
                f"{shape} {command}: f32 is within {gap:.1e} of the CPU; in bf16 {len(moved)} of 9 "
                f"answers are the same, within {max(moved, default=float('nan')):.3f} nats"
            )
            agrees &= gap < 1e-3 and max(moved, default=1.0) < 0.2
        model = scratch / shape / "model"
        on_cpu, on_gpu = (train(worker, model, d, "f32", 4, 10, 4)[0] for d in ["cpu", "cuda"])
        gap = max(gaps(on_cpu, on_gpu))
        print(f"{shape} training: four steps' losses are within {gap:.1e} of the CPU", flush=True)
        agrees &= gap < 1e-3
    return agrees


@torch.no_grad()
def check_full_size(job_file: Path, rows: list[dict[str, Any]]) -> None:
    """Reads our answers again with Transformers. A random model's greedy answers part ways at the
    first near-tie, so only reads after the same ids can be compared."""
    job = json.loads(job_file.read_text())
    tokenizer = PreTrainedTokenizerFast.from_pretrained(job["model"])
    (marker,) = tokenizer.encode(job["marker"], add_special_tokens=False)
    sequences = []
    for row in rows:
        chat = [
            {"role": "system", "content": job["contexts"][row["context"]]},
            {"role": "user", "content": job["probes"][row["probe"]]},
        ]
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        answer = itertools.takewhile(lambda token: token != marker, row["token_ids"])
        ids = [*tokenizer.encode(text, add_special_tokens=False), *answer]
        sequences.append(torch.tensor([ids], device="cuda"))

    def logps(model: Any) -> list[float]:
        logits = (model(ids, logits_to_keep=1).logits[0, -1].float() for ids in sequences)
        return [z.log_softmax(-1)[marker].item() for z in logits]

    def reads(dtype: torch.dtype) -> list[float]:
        base = AutoModelForCausalLM.from_pretrained(job["model"], dtype=dtype, device_map="cuda")
        return logps(base) + logps(PeftModel.from_pretrained(base, *job["adapters"].values()))

    exact, theirs = reads(torch.float32), reads(torch.bfloat16)
    torch.cuda.empty_cache()
    ours = [row[model]["logp_marker"] for model in ["base", "trained"] for row in rows]
    own_gap, their_gap = (statistics.mean(gaps(exact, found)) for found in [ours, theirs])
    print(f"mean gap to Transformers in f32: ours {own_gap:.3f} nats, its own bf16 {their_gap:.3f}")
    if own_gap > 1.5 * their_gap:
        raise SystemExit("our bf16 strays further from f32 than it should")


def time_full_size(worker: str, scratch: Path, options: argparse.Namespace) -> None:
    model, job = scratch / "7b", scratch / "job.json"
    adapters = [scratch / "a", scratch / "b"]
    random_models.write_model("qwen2.5-7b", model, options.tokenizer, "cuda")
    random_models.write_adapters(str(model), adapters, rank=32, spread=0.002, device="cuda")
    torch.cuda.empty_cache()
    sweep = ["sweep", str(job), "--device", "cuda", "--dtype", "bf16"]

    # A random model never ends its turn, so every answer runs to the cap.
    write_job(job, str(model), adapters[:1], 1, PROBES, ANSWER_TOKENS)
    alone = timed([worker, *sweep])
    tokens = sum(len(row["token_ids"]) for row in alone.rows)
    print(f"one cell alone, {tokens} answer tokens: {alone.seconds:.2f} s", flush=True)
    check_full_size(job, alone.rows)

    write_job(job, str(model), adapters, options.contexts, PROBES, ANSWER_TOKENS)
    print(f"sweep of {len(adapters) * options.contexts} cells")
    if options.peer:
        peer = [sys.executable, str(options.peer / "peer.py"), *sweep]
        compare([worker, *sweep], peer, options.batches, repeats=1)
    else:
        print(f"  {timed([worker, *sweep]).seconds:.2f} s", flush=True)

    losses, seconds, peak = train(worker, model, "cuda", "bf16", 6, 300, 32)
    print(f"training: {seconds / len(losses):.1f} s a step of 16 rows, at most {peak} MB; {losses}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worker", default="target/release/spillway-worker")
    parser.add_argument("--peer", type=Path, help="the folder of peer.py")
    parser.add_argument("--tokenizer", default=random_models.TOKENIZER, help="a hub id or folder")
    parser.add_argument("--contexts", type=int, default=16)
    parser.add_argument("--batches", type=int, nargs="+", default=[400, 800], help="for the peer")
    parser.add_argument("--only", choices=["agreement", "speed"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        worker, scratch = options.worker, Path(folder)
        if options.only != "speed" and not check_agreement(worker, scratch, options.tokenizer):
            raise SystemExit("the GPU disagrees with the CPU")
        if options.only != "agreement":
            time_full_size(worker, scratch, options)


if __name__ == "__main__":
    main()
