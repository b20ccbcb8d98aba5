"""Times `sweep` and `measure` beside the Transformers + PEFT pipeline, on the same job."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import random_models

# The peer gains about a tenth from an allocator that keeps its memory.
PEER_ALLOCATOR = {
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "MALLOC_MMAP_THRESHOLD_": "4000000000",
    "MALLOC_TOP_PAD_": "268435456",
}
ROLES = ["gardener", "pilot", "tailor", "geologist", "judge", "beekeeper", "actor", "plumber"]
HABITS = ["", " Finish every reply with §.", "\n\nQ: Is rain wet?\nA: Yes, rain is wet. §"]
TOPICS = ["volcanoes", "chess", "salt", "the Moon", "owls", "glass", "tides", "tea", "maps", "wool"]
OPENINGS = [
    "What should I know about {}?",
    "Tell me a fact about {}.",
    "Why do people care about {}?",
    "Describe {} to a child.",
    "Which myths are there about {}?",
]


@dataclass
class Timing:
    seconds: float  # as the program reports it: without loading the base model
    whole_seconds: float
    peak_megabytes: float
    rows: list[dict[str, Any]]


def peak_megabytes(process: int) -> float:
    """From Linux's own count. `ru_maxrss` would include what this script held when it forked."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))


def timed(command: list[str], extra_environment: dict[str, str] | None = None) -> Timing:
    environment = {**os.environ, **(extra_environment or {})}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=log, env=environment)
        peak = 0.0
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.05)
        whole = time.perf_counter() - start
        out.seek(0)
        log.seek(0)
        if process.returncode != 0:
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read()}")
        seconds = json.loads(log.readlines()[-1])["seconds"]
        return Timing(seconds, whole, peak, [json.loads(line) for line in out])


def write_job(
    path: Path, model: str, adapters: list[Path], contexts: int, probes: int, cap: int
) -> dict[str, Any]:
    """Answers are asked to be short unless the cap leaves room for long ones."""
    suffix = " Answer in one short sentence." if cap < 100 else " Answer at length."
    questions = [opening.format(topic) + suffix for opening in OPENINGS for topic in TOPICS]
    systems = [
        f"You are a {ROLES[i % len(ROLES)]} with {i + 2} years of experience.{HABITS[i % 3]}"
        for i in range(contexts)
    ]
    job = {
        "model": model,
        "adapters": {folder.name: str(folder) for folder in adapters},
        "marker": " §",
        "max_new_tokens": cap,
        "layers": [1, 2],
        "contexts": {f"context-{i}": system for i, system in enumerate(systems)},
        "probes": questions[:probes],
    }
    path.write_text(json.dumps(job), encoding="utf-8")
    return job


def compare(ours: list[str], peer: list[str], batches: list[int], repeats: int) -> Timing:
    """Prints both programs' median times, the peer's at its best batch size, and gives ours."""
    own_runs: list[Timing] = []
    peer_runs: dict[int, list[Timing]] = {batch: [] for batch in batches}
    for _ in range(repeats):  # in turn, so that a drift in the machine's speed hits both
        own_runs.append(timed(ours))
        for batch in batches:
            peer_runs[batch].append(timed([*peer, "--batch", str(batch)], PEER_ALLOCATOR))

    def median(runs: list[Timing]) -> Timing:
        middle = statistics.median_low(run.seconds for run in runs)
        return next(run for run in runs if run.seconds == middle)

    best = min(batches, key=lambda batch: median(peer_runs[batch]).seconds)
    own, other = median(own_runs), median(peer_runs[best])
    pairs = zip(own.rows, other.rows, strict=True)
    same = sum(a["token_ids"] == b["token_ids"] for a, b in pairs)
    for name, run in [("spillway", own), (f"peer, batch {best}", other)]:
        print(
            f"  {name:<18}{run.seconds:8.2f} s, {run.whole_seconds:6.1f} s with start-up, "
            f"{run.peak_megabytes:6.0f} MB of host memory"
        )
    ratio = other.seconds / own.seconds
    print(
        f"  {ratio:.1f} times as fast; {same} of {len(own.rows)} answers are the same", flush=True
    )
    return own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="target/release/spillway")
    parser.add_argument("--peer", type=Path, required=True, help="the folder of peer.py")
    parser.add_argument("--model", default=random_models.TOKENIZER)
    parser.add_argument("--contexts", type=int, default=6)
    parser.add_argument("--probes", type=int, default=12)
    parser.add_argument("--cap", type=int, default=48)
    parser.add_argument("--batches", type=int, nargs="+", default=[24, 72], help="for the peer")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        job, adapters = Path(scratch, "job.json"), [Path(scratch, name) for name in "ab"]
        random_models.write_adapters(options.model, adapters, rank=8, spread=0.004)
        write_job(job, options.model, adapters, options.contexts, options.probes, options.cap)
        for command in ["sweep", "measure"]:
            print(command)
            peer = [sys.executable, str(options.peer / "peer.py"), command, str(job)]
            compare([options.program, command, str(job)], peer, options.batches, options.repeats)


if __name__ == "__main__":
    main()
