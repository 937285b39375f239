#!/usr/bin/env python3
"""Measure nodegauge-memcpy beside nvbandwidth on one GPU, and print the table of targets.

Their runs are interleaved, and medians count. nvbandwidth does not report how long it copies, so
that is worked out from its rate and the bytes that its default settings move. Exits 1 if a target
is missed.

Example: scripts/compare_nvbandwidth.py ~/nvbandwidth/nvbandwidth --device 0
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEER_CASES = {"h2d": "host_to_device_memcpy_ce", "d2h": "device_to_host_memcpy_ce"}

# The defaults of nvbandwidth 0.8. Before each sample it makes four more copies, to warm up.
PEER_MIB = 512
PEER_SAMPLES = 3
PEER_COPIES = 16
PEER_BYTES = PEER_SAMPLES * (PEER_COPIES + 4) * (PEER_MIB << 20)


@dataclass(frozen=True)
class Run:
    rate: float  # Bytes per second.
    seconds: float  # Spent copying.


def json_of(command: list[str]) -> Any:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.strip() or done.stdout.strip()}")
    return json.loads(done.stdout)


def run_nodegauge(program: Path, direction: str) -> tuple[Run, Any]:
    """The run, and the node that it describes."""
    result = json_of(
        [
            str(program),
            "--profile=quick",
            f"--benchmark_filter=memcpy/{direction}/.*/memory:pinned/",
            "--benchmark_format=json",
        ]
    )
    cases = list(result["nodegauge"]["cases"].values())
    if len(result["benchmarks"]) != 1:
        raise RuntimeError(f"expected one figure from {program.name}: {cases}")
    run = Run(result["benchmarks"][0]["bytes_per_second"], cases[0]["evidence"]["copy_seconds"])
    return run, result["nodegauge"]["node"]


def run_peer(program: Path, direction: str) -> Run:
    result = json_of(
        [
            str(program),
            "--json",
            f"--bufferSize={PEER_MIB}",
            f"--testSamples={PEER_SAMPLES}",
            f"--loopCount={PEER_COPIES}",
            f"--testcase={PEER_CASES[direction]}",
        ]
    )
    rate = float(result["nvbandwidth"]["testcases"][0]["bandwidth_matrix"][0][0]) * 1e9
    return Run(rate, PEER_BYTES / rate)


def rows(name: str, ours: list[Run], peers: list[Run]) -> list[tuple[str, bool]]:
    rate, peer_rate = (statistics.median(run.rate for run in side) for side in (ours, peers))
    time, peer_time = (statistics.median(run.seconds for run in side) for side in (ours, peers))
    spread, peer_spread = (
        statistics.stdev(run.rate for run in side) / statistics.mean(run.rate for run in side)
        for side in (ours, peers)
    )
    rates = f"{rate / 1e9:.2f} GB/s | {peer_rate / 1e9:.2f} GB/s | {rate / peer_rate:.3f}"
    times = f"{time:.3f} s | {peer_time:.3f} s | {time / peer_time:.3f}"
    return [
        (f"Pinned {name} | {rates} | 0.99 to 1.02", 0.99 <= rate / peer_rate <= 1.02),
        (f"Time spent copying, {name} | {times} | at most 0.1", time <= 0.1 * peer_time),
        (f"Variation, {name} | {spread:.2%} | {peer_spread:.2%} | | at most 0.5%", spread <= 0.005),
    ]


def print_table(program: Path, peer: Path) -> bool:
    table = []
    for direction in PEER_CASES:
        ours, peers = [], []
        for _ in range(10):
            run, node = run_nodegauge(program, direction)
            ours.append(run)
            peers.append(run_peer(peer, direction))
        table += rows(direction.upper(), ours, peers)
    if node.get("overrides"):
        print(f"Not a measurement: the node is described by {', '.join(node['overrides'])}.")
    print(f"{node['gpus'][0]['model']}, driver {node.get('driver', 'unknown')}\n")
    print("| Case | nodegauge | nvbandwidth | Ratio | Target | |\n|---|---|---|---|---|---|")
    for cells, met in table:
        print(f"| {cells} | {'met' if met else 'missed'} |")
    return all(met for _, met in table)


def main() -> int:
    built = Path(__file__).resolve().parent.parent / "build/bin/nodegauge-memcpy"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("nvbandwidth", type=Path, help="the path of its binary")
    parser.add_argument("--program", type=Path, default=built, help="default: the one in build/")
    parser.add_argument("--device", help="a CUDA ordinal or a UUID (default: the first visible)")
    flags = parser.parse_args()
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ["CUDA_VISIBLE_DEVICES"] = flags.device or first
    try:
        return 0 if print_table(flags.program.resolve(), flags.nvbandwidth.resolve()) else 1
    except (OSError, RuntimeError, LookupError, ValueError) as error:
        print(f"compare_nvbandwidth.py: {error!r}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
