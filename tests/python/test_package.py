"""The installed package, on a stand-in node with two GPUs. tests/package/wheel.sh runs this."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

import nodegauge

FIXTURES = Path(__file__).parent.parent / "fixtures"


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.session = nodegauge.Session()
        self.addCleanup(self.session.close)

    def interrupt_soon(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()


class Measuring(InFolder):
    def test_a_measurement_is_plain_data(self):
        copy = nodegauge.measure_copy(self.session, 1, bytes=1 << 20)
        self.assertGreater(copy.rate, 0)
        plain = json.loads(json.dumps(copy.to_dict()))
        self.assertEqual((plain["status"], plain["unit"]), ("ok", "bytes"))
        self.assertEqual(plain["seconds"], copy.seconds)

    def test_the_node_has_every_field_that_info_prints(self):
        command = [sys.executable, "-m", "nodegauge", "info", "--format=json"]
        printed = json.loads(subprocess.check_output(command))
        node = self.session.node.to_dict()
        self.assertEqual(set(printed) - set(node) - {"health"}, {"virtual"})
        self.assertLessEqual(set(printed["gpus"][0]), set(node["gpus"][0]))
        self.assertEqual(node["gpus"][1]["uuid"], printed["gpus"][1]["uuid"])

    def test_every_call_of_the_headers_is_here(self):
        headers = Path(__file__).parent.parent.parent / "include/nodegauge"
        words = " ".join(file.read_text() for file in headers.iterdir()).replace("(", "( ").split()
        calls = {word[:-1] for word in words if word.startswith("measure_") and word[-1] == "("}
        self.assertGreater(len(calls), 10)
        self.assertEqual(calls - set(dir(nodegauge)), set())

    def test_a_bad_request_raises(self):
        with self.assertRaisesRegex(nodegauge.UsageError, "writers"):
            nodegauge.measure_checkpoint(self.session, nodegauge.FileSource(self.folder), writers=0)
        with self.assertRaises(ValueError):
            nodegauge.load_result(self.folder / "missing.json")
        self.session.close()
        with self.assertRaisesRegex(nodegauge.UsageError, "closed"):
            nodegauge.measure_host_cores(self.session)

    def test_other_threads_run_meanwhile_and_ctrl_c_ends_it(self):
        self.interrupt_soon()
        start = time.monotonic()
        with self.assertRaises(KeyboardInterrupt):
            nodegauge.measure_host_cores(self.session, duration=300)
        self.assertLess(time.monotonic() - start, 150)
        self.assertTrue(nodegauge.measure_host_cores(self.session, duration=0.05).ok)

    def test_a_forked_loader_leaves_the_session_alone(self):
        files = nodegauge.FileSource(self.folder, scratch_bytes=16 << 20)
        self.assertTrue(nodegauge.measure_storage(self.session, files, duration=0.05).ok)
        with nodegauge.KeepWarm(self.session, [0]) as warm:
            child = os.fork()
            if child == 0:
                warm.__exit__()
                self.session.close()
                os._exit(0)
            self.assertEqual(os.waitpid(child, 0)[1], 0)
            self.assertTrue(warm.running)
        self.assertFalse(warm.running)
        self.assertTrue(nodegauge.measure_storage(self.session, files, duration=0.05).ok)
        self.session.close()
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_near_gpu_needs_its_gpu_and_its_session(self):
        before = os.sched_getaffinity(0)
        gpu = nodegauge.gpu_of_cuda_device(self.session, 0)
        with nodegauge.NearGpu(self.session, gpu), self.assertRaises(nodegauge.UsageError):
            self.session.close()
        self.assertEqual(os.sched_getaffinity(0), before)
        with self.assertRaises(nodegauge.Error), nodegauge.NearGpu(self.session, 7):
            pass


class Running(InFolder):
    def test_a_profile_is_run_saved_loaded_and_judged(self):
        shares = []
        report = nodegauge.run_profile(
            suites=["host"],
            flags=["--profile=quick"],
            out=self.folder / "node.json",
            progress=lambda share, _: shares.append(share),
        )
        self.assertGreater(shares[-1], shares[0])
        loaded = nodegauge.load_result(self.folder / "node.json")
        row = next(row for row in loaded.rows() if row["case"] == "host/cores/workers:1")
        self.assertEqual(row["value"], report.result.figure("host/cores/workers:1"))
        self.assertEqual(row["unit"], "items/s")
        self.assertEqual(nodegauge.judge([self.folder]).to_dict(), report.verdict.to_dict())

    def test_ctrl_c_leaves_no_scratch_file(self):
        self.interrupt_soon()
        with self.assertRaises(KeyboardInterrupt):
            nodegauge.run_profile(
                suites=["storage"], flags=[f"--path={self.folder}", "--read-seconds=60"]
            )
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_findings_are_rows(self):
        options = nodegauge.JudgeOptions(baseline=FIXTURES / "format-1/baseline.json")
        (row,) = nodegauge.judge([FIXTURES / "format-1/result.json"], options).rows()
        self.assertEqual(row["cause"], "host_memory_slow")
        self.assertEqual(json.loads(json.dumps(row)), row)

    def test_the_preflight_reads_a_data_set(self):
        (self.folder / "shard").write_bytes(os.urandom(32 << 20))
        measured = nodegauge.preflight(self.folder, deadline=60).measured
        self.assertLessEqual({"memcpy", "storage"}, {case.split("/")[0] for case in measured})


if __name__ == "__main__":
    unittest.main()
