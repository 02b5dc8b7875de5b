"""`seqenvs render`: one episode as an animation or a picture."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from seqenvs.checks import one_of, whole_number
from seqenvs.env import ProblemEnv
from seqenvs.errors import InputError
from seqenvs.files.writing import write_atomically
from seqenvs.registry import make_problem, problem_class, registered_ids

from ..runs import open_run
from ..terminal import printable

_MOST_FRAMES = 120
_LAST_FRAME_MILLISECONDS = 2000


def render(
    id: str, /, model: Path | None = None, out: Path = Path("episode.gif"), seed: int = 0
) -> None:
    """Draw one episode, played by a trained run or at random.

    Args:
        id: An environment, such as seqenvs/TSP-v0.
        model: A run folder, or a model in `seqenvs list`. It plays greedily, on the kind of
            instance that it was trained on.
        out: A .gif of the episode, or a .png of its end.
        seed: Picks the instance.
    """
    id = one_of("The env id", id if "/" in id else f"seqenvs/{id}", registered_ids())
    kind = one_of("The ending of --out", out.suffix.lower(), (".gif", ".png"))[1:]
    random = np.random.default_rng(whole_number("seed", seed, 0))
    trained: Any = None
    if model is None:
        problem = make_problem(id)
    else:
        task, trained = open_run(model)
        problem = task.problem
        if not isinstance(problem, problem_class(id)):
            raise InputError(
                f"{model} was trained on {type(problem).__name__}, so it cannot play {id}. "
                "`seqenvs list` shows the ids."
            )
    env = ProblemEnv(problem, render_mode="rgb_array")
    observation, _ = env.reset(seed=seed)
    stride = -(-problem.horizon // _MOST_FRAMES) if kind == "gif" else problem.horizon + 1
    frames, total, steps, done = [], 0.0, 0, False
    while not done:
        if steps % stride == 0:
            frames.append(Image.fromarray(env.render()))
        if trained is None:
            action = random.choice(np.flatnonzero(observation["action_mask"]))
        else:
            action, _ = trained.predict(observation, deterministic=True)
        observation, reward, done, _, _ = env.step(action)
        total, steps = total + reward, steps + 1
    last, buffer = Image.fromarray(env.render()), io.BytesIO()
    if kind == "png":
        last.save(buffer, kind)
    else:
        pace = [max(60, min(1000, 5000 // len(frames)))] * len(frames) + [_LAST_FRAME_MILLISECONDS]
        frames[0].save(
            buffer, kind, save_all=True, append_images=[*frames[1:], last], duration=pace, loop=0
        )
    write_atomically(out, buffer.getvalue())
    print(printable(f"Return {total:.6g} in {steps} steps. Saved {out}"))
