"""Draw the manual's pictures with the trained models: `python docs/pictures.py`."""

from pathlib import Path
from typing import Any

import gymnasium
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from seqenvs.agents import load_model
from seqenvs.agents.modules import seeded
from seqenvs.csg import execute
from seqenvs.rendering import draw_row

FOLDER = Path(__file__).with_name("images")
FRAMES = 25
BOWL = "cy(32,32,24,28,32)sp(32,32,40,20)-cu(40,16,32,28)-"

# By picture: the id, its keywords, the model, and the seed of an episode that shows well.
EPISODES: dict[str, tuple[str, dict[str, Any], str, int]] = {
    "tsp": ("TSP-v0", {"num_cities": 50}, "tsp50", 1),
    "matrix-tsp": ("MatrixTSP-v0", {"num_cities": 12}, "tsp-matrix", 0),
    "kg-path": ("KGPath-v0", {"split": "test"}, "kg", 1),
    "kg-recommend": ("KGRecommend-v0", {"split": "test", "mask_known": True}, "recommend", 18),
    "csg": ("CSG-v0", {"instances": execute(BOWL)}, "csg", 0),
    "csg2d": ("CSG2D-v0", {}, "csg2d", 0),
    "token-gen": ("TokenGen-v0", {}, "text", 0),
}
HEADINGS = {"tsp": "A tour", "kg-path": "A path", "csg": "A program", "token-gen": "A sentence"}


def play(name: str) -> list[Any]:
    """Return a copy of the episode before its first step, and after each."""
    id, keywords, trained, seed = EPISODES[name]
    env: Any = gymnasium.make(f"seqenvs/{id}", **keywords)
    model, (observation, _), done = load_model(trained, "cpu"), env.reset(seed=seed), False
    moments = [env._stepper.episodes.take([0])]
    with seeded(seed, model.device):
        while not done:
            action, _ = model.predict(observation, deterministic=name != "token-gen")
            observation, _, done, _, _ = env.step(action)
            moments.append(env._stepper.episodes.take([0]))
    return moments


def picture(moments: dict[str, Any], side: float) -> Image.Image:
    """Draw episodes side by side, each under its heading."""
    figure = Figure(figsize=(side * len(moments), side), dpi=90)
    canvas, width = FigureCanvasAgg(figure), 1 / len(moments)
    for place, (heading, episodes) in enumerate(moments.items()):
        box = ((place + 0.03) * width, 0.02, 0.94 * width, 0.8 if heading else 0.89)
        draw_row(figure.add_axes(box), episodes.problem, episodes, 0)
        figure.text((place + 0.5) * width, 0.93, heading, size=15, weight="bold", ha="center")
    canvas.draw()
    return Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")


def main() -> None:
    played = {name: play(name) for name in EPISODES}
    for name, moments in played.items():
        drawn = picture({"": moments[-1]}, 4.4)
        drawn = drawn.crop(ImageOps.invert(drawn).getbbox())
        ImageOps.expand(drawn, 12, "white").save(FOLDER / f"{name}.png", optimize=True)
    frames = [
        picture(
            {h: played[n][frame * (len(played[n]) - 1) // FRAMES] for n, h in HEADINGS.items()}, 4
        )
        for frame in (FRAMES, *range(FRAMES))  # The end comes first, for viewers that show no more.
    ]
    pace = [2500] + [200] * FRAMES
    frames[0].save(
        FOLDER / "four.gif", save_all=True, append_images=frames[1:], duration=pace, loop=0
    )


if __name__ == "__main__":
    main()
