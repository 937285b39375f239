#!/usr/bin/env python3
"""Measure nodegauge-storage beside fio on one file, and print the table of targets.

Both get the same readers, block size and depth, and their runs are interleaved. fio runs with each
of several ways to batch its submissions and completions. Those are tried briefly first, and the best
go on; for every row fio's best median counts. Exits 1 if a target is missed.

Example: scripts/compare_fio.py --directory /scratch/$USER --readers 4
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


@dataclass(frozen=True)
class Case:
    workload: str
    access: str
    block: int
    depth: int


SEQUENTIAL = Case("sequential", "direct", MIB, 4)
DEPTHS = [1, 2, 4, 8, 16, 32, 64, 128]
USUAL_DEPTH = 32
CACHED = Case("random", "cached", 4096, USUAL_DEPTH)


@dataclass(frozen=True)
class Batch:
    submit: int
    complete: int


@dataclass(frozen=True)
class Run:
    rate: float  # Bytes per second, over the whole run.
    cpu: float  # CPU seconds per read.


@dataclass(frozen=True)
class Settings:
    program: Path
    readers: int
    seconds: int
    rounds: int
    file_bytes: int


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


def run_nodegauge(settings: Settings, case: Case, file: Path) -> Run:
    command = [
        str(settings.program),
        f"--dataset=peer={file.parent}",
        f"--readers={settings.readers}",
        f"--block-size={case.block}",
        f"--queue-depth={case.depth}",
        "--engine=io_uring",
        f"--access={case.access}",
        f"--read-seconds={settings.seconds}",
        f"--benchmark_filter=storage/{case.workload}/",
        "--benchmark_format=json",
    ]
    (entry,) = json.loads(output_of(command))["nodegauge"]["cases"].values()
    evidence = entry.get("evidence", {})
    wanted = "warm" if case.access == "cached" else "cold"
    if evidence.get("engine") != "io_uring" or evidence.get("cache") != wanted:
        raise RuntimeError(f"not a {wanted} read through io_uring: {entry}")
    return Run(
        evidence["bytes_read"] / evidence["read_seconds"],
        evidence["cpu_seconds"] / evidence["reads"],
    )


def run_fio(settings: Settings, case: Case, file: Path, batch: Batch) -> Run:
    share = settings.file_bytes // settings.readers // MIB * MIB
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    options = f"""
        name=peer thread group_reporting readonly time_based runtime={settings.seconds}
        rw={"read" if case.workload == "sequential" else "randread"} bs={case.block}
        direct={int(case.access == "direct")} invalidate=0 numjobs={settings.readers}
        size={share} offset_increment={share} norandommap randrepeat=0 gtod_reduce=1
        cpus_allowed={cpus} cpus_allowed_policy=split
        ioengine=io_uring fixedbufs registerfiles iodepth={case.depth}
        iodepth_batch_submit={batch.submit} iodepth_batch_complete_min={batch.complete}
        iodepth_batch_complete_max={case.depth} iomem_align={2 * MIB} output-format=json
    """
    name = str(file).replace(":", r"\:")
    command = ["fio", *(f"--{option}" for option in options.split()), f"--filename={name}"]
    (job,) = json.loads(output_of(command))["jobs"]
    cpu_seconds = (job["usr_cpu"] + job["sys_cpu"]) / 100 * job["job_runtime"] / 1000
    return Run(job["read"]["bw_bytes"], cpu_seconds / job["read"]["total_ios"])


def best_batches(settings: Settings, case: Case, file: Path) -> list[Batch]:
    """fio's three fastest ways to batch, and its cheapest."""
    sizes = sorted({max(1, case.depth // part) for part in (case.depth, 8, 4, 2, 1)})
    batches = [Batch(s, c) for s in sizes for c in sorted({1, s, max(1, s // 2), case.depth // 4})]
    runs = {batch: run_fio(settings, case, file, batch) for batch in batches if batch.complete}
    fastest = sorted(runs, key=lambda batch: -runs[batch].rate)[:3]
    return list(dict.fromkeys([*fastest, min(runs, key=lambda batch: runs[batch].cpu)]))


def compare(settings: Settings, case: Case, file: Path) -> tuple[Run, Run]:
    """Our medians, and the best of fio's."""
    if case.access == "cached":
        with file.open("rb") as stream:
            while stream.read(MIB):
                pass
    batches = best_batches(settings, case, file)
    runs: dict[Batch | None, list[Run]] = {side: [] for side in [None, *batches]}
    order = list(runs)
    for _ in range(settings.rounds):
        for batch in order:
            runs[batch].append(
                run_nodegauge(settings, case, file)
                if batch is None
                else run_fio(settings, case, file, batch)
            )
        order.append(order.pop(0))
    medians = {
        side: Run(statistics.median(r.rate for r in each), statistics.median(r.cpu for r in each))
        for side, each in runs.items()
    }
    for side, run in medians.items():
        who = "nodegauge" if side is None else f"fio, {side}"
        print(
            f"{case.access} {case.workload} at depth {case.depth}, {who}: {rate_text(run.rate)}, {cpu_text(run.cpu)}",
            file=sys.stderr,
        )
    ours = medians.pop(None)
    return ours, Run(max(r.rate for r in medians.values()), min(r.cpu for r in medians.values()))


def compare_checkpoint(settings: Settings, folder: Path) -> tuple[float, float]:
    """The median rates of writing until durable. fio writes files of the size that we chose."""
    ours, fio = [], []
    for _ in range(settings.rounds):
        command = [str(settings.program), f"--path=peer={folder}", f"--writers={settings.readers}"]
        command += ["--benchmark_filter=storage/checkpoint/", "--benchmark_format=json"]
        (entry,) = json.loads(output_of(command))["nodegauge"]["cases"].values()
        if entry["status"] != "ok":
            raise RuntimeError(f"no checkpoint was written: {entry}")
        size = entry["evidence"]["file_bytes"]
        ours.append(size / entry["evidence"]["durable_seconds"])
        options = f"""
            name=peer thread group_reporting rw=write bs={MIB} ioengine=psync end_fsync=1 unlink=1
            numjobs={settings.readers} size={size // settings.readers} output-format=json
        """
        name = str(folder).replace(":", r"\:")
        command = ["fio", *(f"--{option}" for option in options.split()), f"--directory={name}"]
        # Our figure is the median of checkpoints in a row, so fio's is too.
        rates = [json.loads(output_of(command))["jobs"][0]["write"]["bw_bytes"] for _ in range(3)]
        fio.append(statistics.median(rates))
    return statistics.median(ours), statistics.median(fio)


def rate_text(rate: float) -> str:
    return f"{rate / 1e6:,.0f} MB/s"


def cpu_text(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} µs"


def row(title: str, ours: float, fio: float, text: Callable[[float], str], target: float) -> bool:
    lower_is_better = text is cpu_text
    met = ours / fio <= target if lower_is_better else ours / fio >= target
    bound = "at most" if lower_is_better else "at least"
    cells = [title, text(ours), text(fio), f"{ours / fio:.2f}", f"{bound} {target}"]
    print(f"| {' | '.join(cells)} | {'met' if met else 'missed'} |", flush=True)
    return met


def write_file(file: Path, size: int) -> None:
    with file.open("wb") as stream:
        for _ in range(size // MIB):
            stream.write(os.urandom(MIB))
        stream.flush()
        os.fsync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def print_table(settings: Settings, file: Path, only: str | None, depths: list[int]) -> bool:
    print("| Case | nodegauge | fio | Ratio | Target | |\n|---|---|---|---|---|---|")
    met = []
    if only in (None, "sequential"):
        ours, fio = compare(settings, SEQUENTIAL, file)
        met.append(row("Direct 1 MiB sequential", ours.rate, fio.rate, rate_text, 0.97))
    for depth in depths if only in (None, "random") else []:
        ours, fio = compare(settings, Case("random", "direct", 4096, depth), file)
        met.append(row(f"Direct 4 KiB random, depth {depth}", ours.rate, fio.rate, rate_text, 0.97))
        if depth == USUAL_DEPTH:
            met.append(row("CPU time per direct 4 KiB read", ours.cpu, fio.cpu, cpu_text, 0.9))
    if only in (None, "cached"):
        ours, fio = compare(settings, CACHED, file)
        met.append(row("Cached 4 KiB random", ours.rate, fio.rate, rate_text, 1.1))
        met.append(row("CPU time per cached 4 KiB read", ours.cpu, fio.cpu, cpu_text, 0.9))
    if only in (None, "checkpoint"):
        rates = compare_checkpoint(settings, file.parent)
        met.append(row("Checkpoint, until durable", *rates, rate_text, 0.97))
    return all(met)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    built = Path(__file__).resolve().parent.parent / "build/bin/nodegauge-storage"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--program", type=Path, default=built, help="default: the one in build/")
    parser.add_argument("--directory", default="/var/tmp", help="where the file is written")
    parser.add_argument("--mib", type=positive, default=1024, help="its size (default: 1024)")
    parser.add_argument("--readers", type=positive, default=1, help="or writers (default: 1)")
    parser.add_argument("--seconds", type=positive, default=1, help="of each run (default: 1)")
    parser.add_argument("--rounds", type=positive, default=15, help="default: 15")
    parser.add_argument("--only", choices=["sequential", "random", "cached", "checkpoint"])
    parser.add_argument(
        "--depths", type=positive, nargs="+", default=DEPTHS, help="default: 1 to 128"
    )
    flags = parser.parse_args()
    # With `iomem_align`, this gives fio's buffers huge pages, as ours have.
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    settings = Settings(flags.program, flags.readers, flags.seconds, flags.rounds, flags.mib * MIB)
    try:
        with tempfile.TemporaryDirectory(prefix="nodegauge-fio-", dir=flags.directory) as folder:
            file = Path(folder, "data")
            write_file(file, settings.file_bytes)
            return 0 if print_table(settings, file, flags.only, flags.depths) else 1
    except (OSError, RuntimeError) as error:
        print(f"compare_fio.py: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
