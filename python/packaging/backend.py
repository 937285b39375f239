"""scikit-build-core, with the compiler and libraries that ./build.sh finds or gets without root."""

import os
import subprocess
from typing import Any

from scikit_build_core import build

build_sdist = build.build_sdist


def build_wheel(*arguments: Any, **options: Any) -> str:
    if "NODEGAUGE_DEPS" not in os.environ:  # ./build.sh sets it for what it starts.
        prefix = os.environ.get("NODEGAUGE_PREFIX")
        command = [
            "bash",
            "build.sh",
            "--deps=rootless",
            *([f"--prefix={prefix}"] if prefix else []),
        ]
        found = subprocess.run([*command, "exec", "env", "-0"], stdout=subprocess.PIPE, check=False)
        if found.returncode != 0:
            raise SystemExit("nodegauge cannot be built here; docs/building.md has what it needs")
        os.environ.clear()
        os.environb.update(line.partition(b"=")[::2] for line in found.stdout.split(b"\0") if line)
    return str(build.build_wheel(*arguments, **options))
