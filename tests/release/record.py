"""Record what is new: names, flags, trajectories and runs. What is on record never changes.

Run it as `python -m tests.release.record`.
"""

import json

from tests.release import stored, surface, trajectories


def read(path):
    return json.loads(path.read_text()) if path.exists() else {}


def write(path, entries):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    now = surface.surface()
    for name, old in read(surface.FILE).items():
        for fault in surface.breaks(name, old.split("; ") if old else [], now.get(name)):
            raise SystemExit(f"{fault}, which would break users' programs.")
    write(surface.FILE, {name: "; ".join(parts) for name, parts in now.items()})

    played = read(trajectories.FILE)
    new = {case: trajectories.play(case) for case in trajectories.CASES if case not in played}
    write(trajectories.FILE, played | new)

    for name in stored.RUNS:
        if not (stored.FOLDER / name).exists():
            stored.store(name)


if __name__ == "__main__":
    main()
