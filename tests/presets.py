"""Flags and files that make each preset's whole run take seconds."""

import numpy as np

from seqenvs.text.oracle import Oracle

_BRIEF = ["--validations", 1, "--batch-size", 4]
_WALKS = [*_BRIEF, "--steps", 2000, "--beam", 8]
_ON_TRANSE = [*_WALKS, "--embedding-epochs", 1, "--hidden", 16, "--steps", 200]
_SHAPES = [*_BRIEF, "--steps", 200, "--validation-shapes", 2, "--max-primitives", 2, "--width", 8]
_TOURS = [*_BRIEF, "--steps", 2000, "--num-cities", 6, "--width", 16, "--layers", 1]
_TEXT = [*_BRIEF, "--steps", 10**6, "--samples", 20, "--epochs", 1, "--rounds", 2]
_TEXT += ["--discriminator-warmup", 2, "--fewest-updates", 0]

QUICK = {
    "tsp": [*_TOURS, "--batch-size", 8, "--rollouts", 6],
    "tsp-critic": _TOURS,
    "kg": _WALKS,
    "recommend": _WALKS,
    "recommend-pgpr": _ON_TRANSE,
    "recommend-dqn": [*_ON_TRANSE, "--learning-starts", 8],
    "csg": _SHAPES,
    "csg2d": _SHAPES,
    "csg-csgnet": _SHAPES,
    "text": [*_TEXT, "--batch-size", 256],
    "text-seqgan": [*_TEXT, "--oracle-sequences", 16],
    "text-sentiment": [*_BRIEF, "--steps", 20, "--max-length", 2],
}


def write_data(folder):
    """Write a tiny file of each kind, which also makes a run's final test quick."""
    dice = np.random.default_rng(0)
    np.save(folder / "cities.npy", dice.random((20, 6, 2)))
    ring = [(n, f"plus {step}", (n + step) % 15) for n in range(15) for step in (1, 2, 3)]
    (folder / "triples.tsv").write_text("".join("e{}\t{}\te{}\n".format(*row) for row in ring))
    bought = [f"u{user},i{item}\n" for user in range(8) for item in dice.permutation(12)[:7]]
    (folder / "bought.csv").write_text("".join(["user,item\n", *bought]))
    solids = np.zeros((3, 8, 8, 8), bool)
    solids[0, 2:6, 2:6, 2:6] = solids[1, 1:5, 3:7, 2:5] = solids[2, 3:5, 1:7, 3:5] = True
    np.savez(folder / "solids.npz", solids)
    np.savez(folder / "figures.npz", solids[:, 3])
    np.savez(folder / "oracle.npz", **Oracle.random(size=20, width=4).arrays)
    names = ("".join(dice.choice(list("abno"), dice.integers(2, 6))) for _ in range(60))
    (folder / "names.txt").write_text("\n".join(names))
