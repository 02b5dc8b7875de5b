"""Flags that make each preset's whole run take seconds."""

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
