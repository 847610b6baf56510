"""How much longer a fit takes with a busy process on each core."""

import os
import statistics
import subprocess
import sys

import tables
from entrants import ENTRANTS, Settings
from measure import seconds

SPIN = "import os, sys; os.sched_setaffinity(0, [int(sys.argv[1])]); print(flush=True)\nwhile True: pass"


def typical_seconds(split: tables.Split) -> float:
    model = ENTRANTS["fastboost"](split, Settings(31))
    return statistics.median(
        seconds(lambda: model.fit(split.X, split.y)) for _ in range(3 if len(split.y) > 10**5 else 9)
    )


def main() -> None:
    for rows in (5000, 100_000, 1_000_000):
        split = tables.dense(rows, 28)
        alone = typical_seconds(split)
        spinners = [
            subprocess.Popen([sys.executable, "-c", SPIN, str(core)], stdout=subprocess.PIPE)
            for core in os.sched_getaffinity(0)
        ]
        try:
            for spinner in spinners:
                spinner.stdout.readline()
            busy = typical_seconds(split)
        finally:
            for spinner in spinners:
                spinner.kill()
                spinner.communicate()
        print(
            f"{rows:>9,} x 28: {alone:.3f} s alone, {busy:.3f} s beside them, {busy / alone:.2f}x", flush=True
        )


if __name__ == "__main__":
    main()
