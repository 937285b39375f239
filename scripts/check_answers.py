#!/usr/bin/env python3
"""Run training jobs with known flaws under `nodegauge watch`, and count the right answers.

The jobs are PyTorch's, so run this with a Python that has it, on an otherwise idle machine, after
`./build.sh test`. They drive stand-in GPUs. Exits 1 unless 19 of 20 answers to each are right.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Job:
    name: str
    culprit: str
    cause: str
    flags: str
    other_runs: str = ""  # More flags, for every other run.
    ranks: int = 1
    late_ranks: tuple[int, ...] = ()
    fault: str = ""
    neighbours: int = 0


JOBS = [
    Job("healthy", "job", "gpu_bound", "--steps=80 --loaders=2"),
    Job("too few loaders", "job", "too_few_loaders", "--steps=30 --loader-cpu=0.11"),
    Job("a sleeping loader", "job", "sleeping", "--steps=30 --loader-sleep=0.11"),
    Job("tiny files", "job", "small_files", "--steps=12 --files=tiny", "--cold --steps=6"),
    Job(
        "one lagging rank",
        "job",
        "sleeping",
        "--steps=28 --loader-sleep=0.135 --late-rank=1",
        "--wait-in-kernel",
        ranks=3,
        late_ranks=(1,),
    ),
    Job("a stuck clock", "node", "gpu_clock_stuck", "--steps=25 --loaders=2", fault="stuck-clock"),
    Job("a neighbour", "other_users", "cores_taken", "--steps=30 --loader-cpu=0.03", neighbours=8),
]


@contextlib.contextmanager
def neighbours(count: int) -> Iterator[None]:
    others = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def launcher(job: Job, light: bool) -> list[str]:
    if job.ranks == 1:
        return [sys.executable]
    if light:
        each = f'RANK=$r LOCAL_RANK=$r WORLD_SIZE={job.ranks} "$@" &'
        loop = f"for r in $(seq 0 {job.ranks - 1}); do {each} done; wait"
        return ["sh", "-c", loop, "sh", sys.executable]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={job.ranks}"]
    return [
        *torchrun,
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]


def watch(job: Job, run: int, flags: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """The timeline of one run. Runs differ in their flags, and in what their GPUs report."""
    (folder / "meeting").write_bytes(bytes(4096))
    command = [str(flags.build / "bin/nodegauge"), "watch", "--out=job.json", "--"]
    command += [*launcher(job, flags.light), str(ROOT / "tests/jobs/train.py"), *job.flags.split()]
    command += job.other_runs.split() if run % 2 == 0 else []
    command += ["--light", "--meeting=meeting"] if flags.light else []
    if not flags.real_gpu:
        node = [str(flags.build / "libexec/standin-run"), f"--gpus={job.ranks}"]
        node += [f"--fault={job.fault}"] if job.fault else []
        node += ["--activity"] if run % 4 < 2 else []
        command = [*node, "--", *command, f"--gpu-library={flags.build}/libexec/libjob-gpu.so"]
    with neighbours(job.neighbours):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{job.name} failed: {done.stderr}")
    timeline: dict[str, Any] = json.loads((folder / "job.json").read_text())
    return timeline


def is_right(job: Job, run: int, flags: argparse.Namespace, folder: Path) -> bool:
    timeline = watch(job, run, flags, folder)
    answer = timeline["answer"]
    given = (answer["culprit"], answer["cause"], tuple(answer["ranks"]))
    right = given == (job.culprit, job.cause, job.late_ranks)
    if flags.verbose or not right:
        title = f"{job.name}, run {run + 1}: {'right' if right else 'WRONG'}"
        print(title, *timeline["summary"], sep="\n    ", file=sys.stderr)
    if flags.keep:
        (flags.keep / f"{job.name} {run + 1}.json").write_text(json.dumps(timeline))
    return right


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--runs", type=int, default=20, help="of each job (default: 20)")
    parser.add_argument("--retries", type=int, default=0, help="of a wrong run, on a noisy machine")
    parser.add_argument("--only", choices=[job.name for job in JOBS])
    parser.add_argument("--light", action="store_true", help="the same jobs without PyTorch")
    parser.add_argument("--real-gpu", action="store_true", help="those that need only one, healthy")
    parser.add_argument("--verbose", action="store_true", help="show the right answers too")
    parser.add_argument("--keep", type=Path, help="a folder for the timelines")
    flags = parser.parse_args()
    flags.build = flags.build.resolve()
    # The jobs are sized for two CPUs.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ.update(OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo")

    met = True
    print("| Job | Answer | Right |\n|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="nodegauge-jobs-", dir="/var/tmp") as name:
        folder = Path(name)
        (folder / "tiny").mkdir()
        for number in range(20_000):
            (folder / f"tiny/{number}").write_bytes(os.urandom(6000))
        os.sync()
        for job in JOBS:
            if (
                flags.only not in (None, job.name)
                or flags.real_gpu
                and (job.fault or job.ranks > 1)
            ):
                continue
            right = sum(
                any(is_right(job, run, flags, folder) for _ in range(1 + flags.retries))
                for run in range(flags.runs)
            )
            met &= 20 * right >= 19 * flags.runs
            print(
                f"| {job.name} | {job.culprit}, {job.cause} | {right} of {flags.runs} |", flush=True
            )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
