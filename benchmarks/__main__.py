"""Run every benchmark: python -m benchmarks [DATA]

DATA is the directory of external evaluation sets that docs/performance.md describes. Without it,
the accuracy benchmarks are skipped.
"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "draw", "inside", "training", "pages", "commands", "importing", "model_import", "classroom",
    "shared_work",
)  # fmt: skip

commands: list[list[str | Path]] = [[name] for name in NAMES]
for directory in map(Path, sys.argv[1:2]):
    commands.append(["accuracy", directory])
    commands.append(["numbers", directory / "crohme"])
    commands.append(["photos", directory / "photos", directory / "numbers"])

failure_count = 0
for name, *arguments in commands:
    print(f"\n== {name}", flush=True)
    failure_count += bool(subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *arguments]))
sys.exit(failure_count)
