"""Damage gives a result or an `InputError`. `SEQENVS_FUZZ` sets the rounds."""

import io
import json
import os
import random
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import seqenvs.text
from seqenvs import InputError
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.agents.runs import RunFolder
from seqenvs.csg import CSG, execute, read_shape, to_openscad
from seqenvs.kg import KGPath, load_graph
from seqenvs.text.discriminator import FrozenDiscriminator
from seqenvs.tsp import read_cities
from tests.files.test_saved_forms import AS_TEXT, TABLES, dated
from tests.release.stored import FOLDER

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS = int(os.environ.get("SEQENVS_FUZZ", 120))
PIECES = [
    *(bytes([code]) for code in b'\n\r\t ,;|"#-.:/019e(){}[]$\x00\x7f\x80\xff'),
    *(b"", b"nan", b"1e308", b"-1", b"9" * 12, b"9" * 5000, b"sep=", b"null", b"true", b"[" * 3000),
    *(text.encode() for text in ("²", "٣", "\ufeff", "\u2028", "\x85")),
    b"\xff\xff\xff\x7f",
]


def damaged(content, dice):
    for _ in range(dice.randint(1, 4)):
        at, other = (dice.randint(0, len(content)) for _ in range(2))
        piece = dice.choice([*PIECES, content[other : other + 20], dice.randbytes(2)])
        cut = dice.choice([0, 1, 5, len(piece), len(piece), len(piece)])
        content = content[:at] + piece + content[at + cut :]
    return content[: dice.randint(0, len(content))] if dice.random() < 0.1 else content


def damaged_inside(content, dice):
    """Damage a member of an archive, and give it a good checksum again."""
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        members = {name: source.read(name) for name in source.namelist()}
    name, packed = dice.choice(list(members)), io.BytesIO()
    members[name] = damaged(members[name][:2000], dice) + members[name][2000:]
    with zipfile.ZipFile(packed, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return packed.getvalue()


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def chunk(name, content):
    return name + struct.pack("<II", len(content), 0) + content


def as_target(path):
    return CSG(instances=path)


CUBE = np.pad(np.ones((2, 2, 2), bool), 1)
VOX = chunk(b"SIZE", struct.pack("<3I", 2, 2, 2)) + chunk(b"XYZI", bytes([1, 0, 0, 0, 1, 1, 1, 9]))
FILES = {key: (each.name, each.content.encode(), each.read) for key, each in AS_TEXT.items()} | {
    "dates": (
        "t.csv",
        dated("1/13/24 1:30 PM", "2024-01-09", "Jan 3, 2024", "1/2/2024", "17"),
        TABLES["interactions"].read,
    ),
    "bare triples": ("t.txt", b"a\tr\tb\nb\tr\tc\nc\ts\ta\n", KGPath),
    "npy cities": ("t.npy", saved(lambda file: np.save(file, np.eye(3, 2))), read_cities),
    "npz cities": ("t.npz", saved(lambda f: np.savez(f, coords=np.eye(3, 2))), read_cities),
    "npz grid": ("t.npz", saved(lambda file: np.savez_compressed(file, CUBE)), as_target),
    "binvox": ("t.binvox", b"#binvox 1\ndim 2 2 2\nscale 1\ndata\n\x01\x05\x00\x03", as_target),
    "vox": ("t.vox", b"VOX \x96\0\0\0" + chunk(b"MAIN", b"") + VOX, as_target),
    "png": ("t.png", saved(lambda file: Image.fromarray(CUBE[1]).save(file, "png")), read_shape),
    "gif": ("t.gif", saved(lambda file: Image.fromarray(CUBE[1]).save(file, "gif")), read_shape),
    "saved graph": ("t.npz", FOLDER / "kg" / "graph.npz", load_graph),
    "checkpoint": ("t.zip", FOLDER / "tsp" / "best.zip", read_checkpoint),
    "discriminator": (
        "t.safetensors",
        Path(seqenvs.text.__file__).with_name("discriminator.safetensors").read_bytes()[:3000],
        FrozenDiscriminator.read,
    ),
    "settings": (
        "config.json",
        FOLDER / "tsp" / "config.json",
        lambda path: RunFolder(path.parent).read_recipe(),
    ),
}


def survives(read, content):
    try:
        read()
    except InputError:
        return False
    except Exception as error:
        raise AssertionError(f"{content!r:.600}") from error
    return True


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_gives_a_result_or_our_error(kind, tmp_path):
    (name, content, read), dice = FILES[kind], random.Random(kind)
    content = content.read_bytes() if isinstance(content, Path) else content
    path, outcomes = tmp_path / name, []
    for turn in range(ROUNDS):
        damage = damaged_inside if content[:2] == b"PK" and turn % 2 else damaged
        path.write_bytes(changed := damage(content, dice))
        outcomes.append(survives(lambda: read(path), changed))
    assert not all(outcomes), "the damage never reached the parser"


@pytest.mark.parametrize(
    ("language", "program"),
    [
        ("csgnet", "cu(32,32,32,32)sp(40,32,32,16)-$"),
        ("csgnet2d", "c(32,32,16)s(32,32,8)*t(32,32,8)+"),
        ("plad", "START diff cube 16 16 16 9 9 9 sphere 16 16 16 5 5 5"),
    ],
)
def test_a_damaged_program_gives_a_result_or_our_error(language, program):
    dice = random.Random(language)
    texts = [damaged(program.encode(), dice).decode(errors="replace") for _ in range(ROUNDS)]
    outcomes = {
        survives(lambda t=t: (execute(t, language), to_openscad(t, language)), t) for t in texts
    }
    assert False in outcomes


@pytest.mark.parametrize("run", ["tsp", "kg", "recommend-dqn", "csg", "text"])
def test_a_setting_of_the_wrong_kind_is_refused_by_name(run, tmp_path):
    config = json.loads((FOLDER / run / "config.json").read_text())
    for name in config["settings"]:
        changed = config | {"settings": config["settings"] | {name: {"a": 1}}}
        (tmp_path / "config.json").write_text(json.dumps(changed))
        with pytest.raises(InputError, match=f"config.json: {name} is"):
            RunFolder(tmp_path).read_recipe()
