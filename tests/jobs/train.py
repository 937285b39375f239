"""A training job with one flaw or none, for scripts/check_answers.py.

It uses PyTorch's DataLoader and all-reduce or, with --light, the standard library's processes.
"""

import argparse
import ctypes
import itertools
import mmap
import multiprocessing
import os
import time
from pathlib import Path

RANK = int(os.environ.get("RANK", "0"))
WORLD = int(os.environ.get("WORLD_SIZE", "1"))
STEP_MS = 40


def work_for(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(2000))


class Batches:
    def __init__(self, flags):
        self.flags = flags
        self.files = sorted(map(str, Path(flags.files).iterdir())) if flags.files else []

    def __len__(self):
        return 100_000

    def __getitem__(self, number):
        work_for(self.flags.loader_cpu)
        if self.flags.late_rank in (None, RANK):
            time.sleep(self.flags.loader_sleep)
        for name in self.files:
            with open(name, "rb") as file:
                file.read()
                if self.flags.cold:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return [float(number % 7)] * 8


class StandInGpu:
    def __init__(self, library):
        self.calls = ctypes.CDLL(library)
        self.calls.open_gpu.restype = ctypes.c_void_p
        self.card = ctypes.c_void_p(self.calls.open_gpu(int(os.environ.get("LOCAL_RANK", "0"))))

    def compute(self):
        self.calls.compute(self.card, STEP_MS)

    def wait(self):
        self.calls.wait_in_kernel(self.card, 10)

    def close(self):
        self.calls.close_gpu(self.card)


class RealGpu:
    def __init__(self):
        import torch

        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
        self.matrix = torch.randn(4096, 4096, device="cuda", dtype=torch.half)
        self.finish = torch.cuda.synchronize

    def compute(self):
        end = time.monotonic() + STEP_MS / 1000
        while time.monotonic() < end:
            for _ in range(8):
                self.matrix @ self.matrix
            self.finish()

    def wait(self):
        time.sleep(0.002)

    def close(self):
        self.finish()


def with_torch(flags):
    """Gives the batches, and what starts an exchange and returns a test for its end."""
    import torch

    model = torch.nn.Linear(8, 1)
    if WORLD > 1:
        torch.distributed.init_process_group("gloo")

    def exchange(batch):
        model(batch).sum().backward()
        if WORLD == 1:
            return lambda: True
        return torch.distributed.all_reduce(model.weight.grad, async_op=True).is_completed

    loader = torch.utils.data.DataLoader(
        Batches(flags), batch_size=None, num_workers=flags.loaders, collate_fn=torch.tensor
    )
    return loader, exchange


def without_torch(flags):
    context = multiprocessing.get_context("fork")
    queue = context.Queue(2 * flags.loaders)
    batches = Batches(flags)

    def load():
        for number in itertools.count():
            queue.put(batches[number])

    for _ in range(flags.loaders):
        context.Process(target=load, daemon=True).start()
    with open(flags.meeting, "r+b") as file:
        steps = memoryview(mmap.mmap(file.fileno(), 0)).cast("I")

    def exchange(_):
        steps[RANK] += 1
        return lambda: min(steps[:WORLD]) >= steps[RANK]

    return iter(queue.get, None), exchange


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu-library", help="without one, the GPU is real")
    parser.add_argument("--light", action="store_true")
    parser.add_argument("--meeting", help="with --light, a file of zeros that the ranks share")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--loaders", type=int, default=1)
    parser.add_argument("--loader-cpu", type=float, default=0.003, help="seconds for a batch")
    parser.add_argument("--loader-sleep", type=float, default=0)
    parser.add_argument("--late-rank", type=int, help="only this one's loaders sleep")
    parser.add_argument("--files", help="a folder that is read whole for each batch")
    parser.add_argument("--cold", action="store_true", help="and never from the cache")
    parser.add_argument("--wait-in-kernel", action="store_true", help="for other ranks")
    flags = parser.parse_args()

    batches, exchange = (without_torch if flags.light else with_torch)(flags)
    gpu = StandInGpu(flags.gpu_library) if flags.gpu_library else RealGpu()
    for batch in itertools.islice(batches, flags.steps):
        gpu.compute()
        done = exchange(batch)
        while not done():
            gpu.wait() if flags.wait_in_kernel else time.sleep(0.002)
    gpu.close()


if __name__ == "__main__":
    main()
