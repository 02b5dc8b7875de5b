"""`seqenvs solve tsp` with no model on each TSPLIB file of a folder, beside the known optimum.

    python -m benchmarks.tsp_files FOLDER

The folder also holds `optima.csv`, with columns name and optimum. Each file is solved by a new
process, whose whole time counts. The first may compile kernels.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

SMALL = 150


def main() -> None:
    flags = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    flags.add_argument("folder", type=Path)
    folder = flags.parse_args().folder
    with (folder / "optima.csv").open() as file:
        optima = {row["name"]: float(row["optimum"]) for row in csv.DictReader(file)}
    small = []
    print(f"{'file':12}{'metric':>10}{'unpolished':>12}{'polished':>10}{'seconds':>9}")
    for path in sorted(folder.glob("*.*tsp")):
        words, began = [sys.executable, "-m", "seqenvs", "solve", "tsp", "--json"], time.monotonic()
        done = subprocess.run([*words, str(path)], capture_output=True, text=True)
        if done.returncode:
            print(f"{path.stem:12}{done.stderr.strip()}")
            continue
        answer, seconds = json.loads(done.stdout), time.monotonic() - began
        gaps = [
            100 * (answer[key] / optima[path.stem] - 1) for key in ("unpolished_length", "length")
        ]
        print(
            f"{path.stem:12}{answer['metric']:>10}{gaps[0]:12.2f}{gaps[1]:10.2f}{seconds:9.1f}",
            flush=True,
        )
        if answer["metric"] == "EUC_2D" and len(answer["tour"]) <= SMALL:
            small.append(gaps)
    before, after = map(statistics.mean, zip(*small, strict=True))
    print(f"{len(small)} EUC_2D files up to {SMALL} cities: {before:.2f}, polished {after:.2f}")


if __name__ == "__main__":
    main()
