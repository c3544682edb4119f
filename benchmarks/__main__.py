"""Every speed target in one run: `python -m benchmarks [NAME ...]`.

Each benchmark is a process of its own, and says in its docstring how it measures. Run them on an
idle machine. Exits 1 if a target is missed.
"""

import subprocess
import sys
import tempfile

NAMES = (
    "forecast",
    "throughput",
    "refresh",
    "pages",
    "grid",
    "mirrors",
    "year",
    "arena",
    "recorded",
    "hourly",
)
NEED_LEDGERS = ("refresh", "pages")


def main(*names):
    if unknown := set(names) - set(NAMES):
        return f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}."
    missed = []
    with tempfile.TemporaryDirectory() as ledgers:
        for name in names or NAMES:
            print(f"\n== {name}", flush=True)
            command = [sys.executable, "-m", f"benchmarks.{name}"]
            if subprocess.run(command + [ledgers] * (name in NEED_LEDGERS)).returncode:
                missed.append(name)
    return f"Missed or failed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
