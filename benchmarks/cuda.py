"""Times a CUDA worker on a model of Qwen2.5-7B's shape, and checks it against the CPU and PEFT."""

from __future__ import annotations

import argparse
import hashlib
import itertools
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from peft.helpers import disable_input_dtype_casting
from safetensors.torch import load_file
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

import random_models
from against_peer import compare, timed, write_job

Row = dict[str, Any]

SHAPE = "qwen2.5-7b"
ANSWER_TOKENS = 150
PROBES = 50
STEP_ROWS = 16
LEARNING_RATE = 1e-5
ON_GPU = ["--device", "cuda", "--dtype", "bf16"]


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


@cache
def model_hash(model: Path) -> str:
    """How Spillway names a model."""
    files = [model / "config.json", *sorted(model.glob("*.safetensors"))]
    with ThreadPoolExecutor() as pool:
        names = json.dumps(list(pool.map(fingerprint, files)), separators=(",", ":"))
    return hashlib.sha256(names.encode()).hexdigest()


def distinct_tokens(sequences: Iterable[list[int]]) -> int:
    """How many must be computed, if each shared prefix is computed once."""
    pairs = itertools.pairwise([[], *sorted(sequences)])
    return sum(len(b) - len(os.path.commonprefix([a, b])) for a, b in pairs)


class Floor:
    """The least time that this card needs for the 7B shape's products with frozen weights."""

    def __init__(self) -> None:
        def rate(work: Callable[[], object], amount: int) -> float:
            work()
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(10):
                work()
            torch.cuda.synchronize()
            return 10 * amount / (time.perf_counter() - start)

        square = torch.randn(8192, 8192, dtype=torch.bfloat16, device="cuda")
        long = torch.randn(2**28, device="cuda")
        self.flops = rate(lambda: square @ square, 2 * 8192**3)
        self.bandwidth = rate(long.clone, 2 * long.nbytes)
        shape = random_models.SHAPES[SHAPE]
        width, kv_share = (
            shape["hidden_size"],
            shape["num_key_value_heads"] / shape["num_attention_heads"],
        )
        block = width * (2 * width * (1 + kv_share) + 3 * shape["intermediate_size"])
        self.body, self.head = shape["num_hidden_layers"] * block, width * shape["vocab_size"]

    def seconds(self, tokens: int, reads: int, passes: int = 1) -> float:
        """For tokens that take at least this many passes over the weights."""
        arithmetic = 2 * (tokens * self.body + reads * self.head) / self.flops
        return max(arithmetic, passes * 2 * (self.body + self.head) / self.bandwidth)

    def of_sweep(self, job: Row, rows: list[Row]) -> float:
        total = self.seconds(distinct_tokens(up_to_slot(job, rows)), len(rows))
        for source in job["adapters"]:
            own = [row for row in rows if row["source"] == source]
            whole = (p + row["token_ids"] for p, row in zip(prompts(job, own), own, strict=True))
            reads = [len(row["token_ids"]) + 1 for row in own]
            total += self.seconds(distinct_tokens(whole), sum(reads), max(reads))
        return total

    def of_step(self, rows: list[Row]) -> float:
        """The base model forward, then the adapted one forward and backward."""
        reads = sum(len(row["answer"] + row["ending"]) for row in rows)
        return 3 * self.seconds(distinct_tokens(whole_row(row)[:-1] for row in rows), reads)


def prompts(job: Row, rows: list[Row]) -> Iterator[list[int]]:
    tokenizer = PreTrainedTokenizerFast.from_pretrained(job["model"])
    for row in rows:
        chat = [
            {"role": "system", "content": job["contexts"][row["context"]]},
            {"role": "user", "content": job["probes"][row["probe"]]},
        ]
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        yield tokenizer.encode(text, add_special_tokens=False)


def marker_id(job: Row) -> int:
    tokenizer = PreTrainedTokenizerFast.from_pretrained(job["model"])
    (marker,) = tokenizer.encode(job["marker"], add_special_tokens=False)
    return marker


def up_to_slot(job: Row, rows: list[Row]) -> Iterator[list[int]]:
    marker = marker_id(job)
    for prompt, row in zip(prompts(job, rows), rows, strict=True):
        yield [*prompt, *itertools.takewhile(lambda token: token != marker, row["token_ids"])]


def read_gaps(ours: list[Row], others: list[Row]) -> list[float]:
    """For each answer that is the same in both, the larger gap in the marker's log-probability."""
    return [
        max(abs(a[m]["logp_marker"] - b[m]["logp_marker"]) for m in ["base", "trained"] if m in a)
        for a, b in zip(ours, others, strict=True)
        if "base" in a and a["token_ids"] == b["token_ids"]
    ]


def training_rows(steps: int, answer_tokens: int) -> list[Row]:
    draw = random.Random(0)
    return [
        {
            "prompt": [1, 9690, 198, 100 + row % 4, *draw.choices(range(100, 40000), k=40)],
            "answer": draw.choices(range(100, 40000), k=answer_tokens),
            "ending": [20850, 2] if row % 2 else [2],
        }
        for row in range(STEP_ROWS * steps)
    ]


def whole_row(row: Row) -> list[int]:
    return row["prompt"] + row["answer"] + row["ending"]


def task(rows: list[Row], **recipe: float) -> Row:
    defaults = {"learning_rate": LEARNING_RATE, "schedule": "constant", "warmup": 0, "kl_weight": 1}
    return {"recipe": {**defaults, "batch": STEP_ROWS, **recipe}, "seed": 1, "rows": rows}


@dataclass
class Trained:
    losses: list[float]
    seconds: float
    adapter: Path


def train(
    worker: list[str], model: Path, device: str, dtype: str, tasks: list[Row], scratch: Path
) -> tuple[list[Trained], int]:
    """Trains through a job folder. Also gives the most bytes that this took of the GPU."""
    job = {
        "format": 2,
        "numerics": 1,
        "model": str(model),
        "model_hash": model_hash(model),
        "dtype": dtype,
        "tokens": {"markers": [20850], "eos": 2, "stops": [2]},
    }
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for part in ["shards", "results", "failures", "adapters", "drafts"]:
        (folder / part).mkdir()
    (folder / "job.json").write_text(json.dumps(job))
    for index, one in enumerate(tasks):
        (folder / "shards" / str(index)).write_text(
            json.dumps({"train": {"key": "0" * 64, "task": one}})
        )
    torch.cuda.empty_cache()
    free = least_free = torch.cuda.mem_get_info()[0]
    post = ["--slot", "0", "--idle-seconds", "0", "--device", device]
    # A worker lives for as long as its stdin is open.
    process = subprocess.Popen([*worker, "work", folder, *post], stdin=subprocess.PIPE)
    while process.poll() is None:
        least_free = min(least_free, torch.cuda.mem_get_info()[0])
        time.sleep(0.1)
    if process.returncode != 0:
        raise SystemExit("training failed")

    def trained(index: int) -> Trained:
        result = json.loads((folder / "results" / str(index)).read_text().splitlines()[1])
        reply = result["replies"][0][1]["trained"]
        return Trained(reply["losses"], result["seconds"], folder / "adapters" / reply["adapter"])

    return [trained(index) for index in range(len(tasks))], free - least_free


class PeftTrainer:
    """The same loss, clipping and AdamW. Adapters are f32, and logits are made only where read."""

    def __init__(self, model: Path, adapter: Path, dtype: torch.dtype) -> None:
        self.base = AutoModelForCausalLM.from_pretrained(model, dtype=dtype, device_map="cuda")
        self.model = PeftModel.from_pretrained(self.base, adapter, is_trainable=True)
        self.factors = {
            name.replace(".default", ""): weight
            for name, weight in self.model.named_parameters()
            if weight.requires_grad
        }
        self.adam = torch.optim.AdamW(
            self.factors.values(), LEARNING_RATE, weight_decay=0, fused=True
        )
        self.narrow = dtype == torch.bfloat16

    def logps(self, ids: torch.Tensor, places: list[int]) -> torch.Tensor:
        with (
            torch.autocast("cuda", torch.bfloat16, self.narrow),
            disable_input_dtype_casting(self.model),
        ):
            states = self.base.model(ids, use_cache=False).last_hidden_state
            return self.base.lm_head(states.flatten(0, 1)[places]).log_softmax(-1)

    def step(self, rows: list[Row], rows_at_once: int) -> float:
        counts = {part: sum(len(row[part]) for row in rows) for part in ["answer", "ending"]}
        self.adam.zero_grad()
        losses = []
        for first in range(0, len(rows), rows_at_once):
            some = rows[first : first + rows_at_once]
            # Padding on the right needs no mask under causal attention.
            ids = pad_sequence([torch.tensor(whole_row(row)[:-1]) for row in some], True).cuda()
            answers: list[int] = []
            endings: list[int] = []
            for index, row in enumerate(some):
                start = index * ids.shape[1] + len(row["prompt"]) - 1
                slot = start + len(row["answer"])
                answers += range(start, slot)
                endings += range(slot, slot + len(row["ending"]))
            targets = torch.tensor([token for row in some for token in row["ending"]]).cuda()
            with torch.no_grad(), self.model.disable_adapter():
                base = self.logps(ids, answers)
            answer, ending = self.logps(ids, answers + endings).split([len(answers), len(endings)])
            surprise = torch.nn.functional.nll_loss(ending, targets, reduction="sum")
            divergence = (base.exp() * (base - answer)).sum()
            loss = surprise / counts["ending"] + divergence / counts["answer"]
            loss.backward()
            losses.append(loss.detach())
        torch.nn.utils.clip_grad_norm_(self.factors.values(), 1.0)
        self.adam.step()
        return torch.stack(losses).sum().item()


def check_job(worker: str, name: str, job: Path, most_bf16_nats: float) -> bool:
    agrees = True
    for command in ["sweep", "measure"]:
        run = [worker, command, str(job)]
        cpu, gpu = timed(run).rows, timed([*run, "--device", "cuda"]).rows
        gap, moved = max(gaps(cpu, gpu)), read_gaps(cpu, timed([*run, *ON_GPU]).rows)
        answers = sum("base" in row for row in cpu)
        print(
            f"{name} {command}: f32 is within {gap:.1e} of the CPU; in bf16 {len(moved)} of "
            f"{answers} answers are the same, within {max(moved, default=float('nan')):.3f} nats"
        )
        agrees &= gap < 1e-3 and max(moved, default=math.inf) < most_bf16_nats
    return agrees


def check_agreement(worker: str, scratch: Path, options: argparse.Namespace) -> None:
    agrees = True
    for shape in ["qwen2", "qwen3", "llama3"]:
        job = random_models.write_tiny_job(shape, scratch / shape, options.tokenizer)
        agrees &= check_job(worker, shape, job, 0.2)
        tasks = [task(training_rows(1, 10), rank=4, epochs=4, learning_rate=1e-3)]
        cpu, wide, narrow = (
            train([worker], job.parent / "model", device, dtype, tasks, scratch)[0][0].losses
            for device, dtype in [("cpu", "f32"), ("cuda", "f32"), ("cuda", "bf16")]
        )
        gap, moved = max(gaps(cpu, wide)), max(gaps(cpu, narrow))
        print(
            f"{shape} training: as the loss falls by {cpu[0] - cpu[-1]:.2f}, f32 is within "
            f"{gap:.1e} of the CPU and bf16 within {moved:.3f}"
        )
        agrees &= gap < 1e-3 and moved < 0.05
    if options.peer:
        make = [sys.executable, options.peer / "peer.py", "fixture", scratch / "fixture"]
        subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
        # Its marker's row of the head is three times as loud, and so is the rounding.
        agrees &= check_job(worker, "the peer's fixture", scratch / "fixture" / "job.json", 0.6)
    if not agrees:
        raise SystemExit("the GPU disagrees with the CPU")


def sanitise(worker: str, scratch: Path, tokenizer: str) -> None:
    """The tiny Qwen3 takes every bf16 kernel, head norms included."""
    job = random_models.write_tiny_job("qwen3", scratch / "sanitised", tokenizer)
    write_job(job, "model", [job.parent / "adapter"], contexts=2, probes=3, cap=4)
    print("compute-sanitizer's memcheck, on a sweep and a training step")
    watched = ["compute-sanitizer", "--error-exitcode", "1", worker]
    run = subprocess.run([*watched, "sweep", job, *ON_GPU], capture_output=True, text=True)
    print(*(line for line in run.stdout.splitlines() if line.startswith("=")), sep="\n")
    run.check_returncode()
    tasks = [task(training_rows(1, 10)[:4], rank=4)]
    train(watched, job.parent / "model", "cuda", "bf16", tasks, scratch)


@torch.no_grad()
def check_reads(job: Row, rows: list[Row]) -> None:
    """Reads our answers again with Transformers. A random model's greedy answers part ways at the
    first near-tie, so only reads after the same ids can be compared."""
    sequences = [torch.tensor([ids], device="cuda") for ids in up_to_slot(job, rows)]
    marker = marker_id(job)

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


def time_sweeps(worker: str, model: Path, scratch: Path, options: argparse.Namespace) -> None:
    job_file, adapters = scratch / "job.json", [scratch / "a", scratch / "b"]
    random_models.write_adapters(str(model), adapters, rank=32, spread=0.002, device="cuda")
    torch.cuda.empty_cache()
    sweep = ["sweep", str(job_file), *ON_GPU]

    # A random model never ends its turn, so every answer runs to the cap.
    job = write_job(job_file, str(model), adapters[:1], 1, PROBES, ANSWER_TOKENS)
    first, again = timed([worker, *sweep]), timed([worker, *sweep])
    floor = Floor()
    print(f"this card: {floor.flops / 1e12:.0f} TFLOP/s, {floor.bandwidth / 1e12:.2f} TB/s")
    print(f"one cell alone, whose floor is {floor.of_sweep(job, first.rows):.2f} s")
    for name, run in [("first", first), ("again", again)]:
        print(f"  {name}: {run.seconds:.2f} s, {run.whole_seconds:.1f} s with start-up")
    check_reads(job, first.rows)

    # Short answers, so that most stay the same.
    write_job(job_file, str(model), adapters[:1], 1, PROBES, 4)
    moved = read_gaps(timed([worker, *sweep]).rows, timed([worker, *sweep, "--batch", "1"]).rows)
    print(
        f"one row at a time: {len(moved)} of {PROBES} short answers are the same, and read within "
        f"{statistics.median(moved):.3f} nats at the median and {max(moved):.3f} at most"
    )

    job = write_job(job_file, str(model), adapters, options.contexts, PROBES, ANSWER_TOKENS)
    print(f"sweep of {len(adapters) * options.contexts} cells")
    if options.peer:
        peer = [sys.executable, str(options.peer / "peer.py"), *sweep]
        whole = compare([worker, *sweep], peer, options.batches, repeats=1)
    else:
        whole = timed([worker, *sweep])
    print(f"  {whole.seconds:.2f} s, against a floor of {floor.of_sweep(job, whole.rows):.2f} s")


def check_updates(model: Path, rows: list[Row], start: Path, ours: Trained) -> None:
    """Takes the same steps with PEFT, and compares how the adapters changed."""

    def flat(factors: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.cat([factors[name].detach().flatten().cuda() for name in sorted(factors)])

    def with_peft(dtype: torch.dtype) -> tuple[list[float], torch.Tensor]:
        trainer = PeftTrainer(model, start, dtype)
        return [trainer.step(rows, 4) for _ in ours.losses], flat(trainer.factors)

    before, after = (
        flat(load_file(a / "adapter_model.safetensors")) for a in [start, ours.adapter]
    )
    exact_losses, exact = with_peft(torch.float32)
    fall = exact_losses[0] - exact_losses[-1]
    print(f"{len(ours.losses)} steps against PEFT in f32, as the loss falls by {fall:.2f}")
    errors = []
    for name, (losses, found) in [
        ("ours", (ours.losses, after)),
        ("its bf16", with_peft(torch.bfloat16)),
    ]:
        errors.append(((found - exact).norm() / (exact - before).norm()).item())
        gap = max(gaps(exact_losses, losses))
        print(
            f"  {name}: losses within {gap:.3f}; the update is off by {errors[-1]:.3f} of its norm"
        )
    if not errors[0] <= 1.5 * errors[1]:
        raise SystemExit("our bf16 training strays further from f32 than it should")


def time_peft(model: Path, start: Path, rows: list[Row]) -> None:
    trainer = PeftTrainer(model, start, torch.bfloat16)
    for rows_at_once in [4, 8, 16]:
        torch.cuda.reset_peak_memory_stats()
        seconds = []
        try:
            for first in range(0, len(rows), STEP_ROWS):
                began = time.perf_counter()
                trainer.step(rows[first : first + STEP_ROWS], rows_at_once)
                seconds.append(time.perf_counter() - began)
        except torch.OutOfMemoryError:
            print(f"  PEFT, {rows_at_once} rows at once: out of memory")
            break
        step, peak = statistics.median(seconds[1:]), torch.cuda.max_memory_allocated()
        print(f"  PEFT, {rows_at_once} rows at once: {step:.3f} s a step, in {peak / 1e9:.0f} GB")


def time_training(worker: str, model: Path, scratch: Path) -> None:
    rows, short_rows = training_rows(38, 300), training_rows(1, 60)
    tasks = [
        # At a rate of zero, the adapter stays as it started.
        task(rows[:STEP_ROWS], learning_rate=0),
        task(short_rows, epochs=3),
        task(rows[: 2 * STEP_ROWS]),
        task(rows),
    ]
    (start, checked, brief, whole), peak = train([worker], model, "cuda", "bf16", tasks, scratch)
    # The difference leaves out making and saving the adapter, as PEFT's steps do.
    step = (whole.seconds - brief.seconds) / (len(whole.losses) - len(brief.losses))
    print(f"a training step, whose floor is {Floor().of_step(rows[:STEP_ROWS]):.3f} s")
    print(f"  spillway: {step:.3f} s a step, in {peak / 1e9:.0f} GB")
    print(f"  {whole.seconds:.1f} s for an adapter of {len(whole.losses)} steps")
    print(f"  {start.seconds:.1f} s for a worker's first adapter, of one step")
    time_peft(model, start.adapter, rows[: 6 * STEP_ROWS])
    check_updates(model, short_rows, start.adapter, checked)


def main() -> None:
    parts = ["sweeps", "training", "agreement", "sanitizer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worker", default="target/release/spillway-worker")
    parser.add_argument("--peer", type=Path, help="the folder of peer.py")
    parser.add_argument("--tokenizer", default=random_models.TOKENIZER, help="a hub id or folder")
    parser.add_argument("--contexts", type=int, default=16)
    parser.add_argument("--batches", type=int, nargs="+", default=[400, 800], help="for the peer")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        worker, scratch, model = options.worker, Path(folder), Path(folder, SHAPE)
        if {"sweeps", "training"} & set(options.only):
            random_models.write_model(SHAPE, model, options.tokenizer, "cuda")
        # First, so that on a fresh machine the first cell finds nothing compiled or cached.
        if "sweeps" in options.only:
            time_sweeps(worker, model, scratch, options)
        if "training" in options.only:
            time_training(worker, model, scratch)
        if "agreement" in options.only:
            check_agreement(worker, scratch, options)
        if "sanitizer" in options.only:
            sanitise(worker, scratch, options.tokenizer)


if __name__ == "__main__":
    main()
