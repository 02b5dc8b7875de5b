"""Input past each stated limit. `benchmarks.limits` times the same refusals."""

import gzip
import io
import resource
import struct
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import gymnasium
import numpy as np
from numpy.lib import format as npy

from seqenvs import InputError
from seqenvs.agents import load_model
from seqenvs.csg import CSG, CSG2D, execute, read_shape
from seqenvs.kg import KGPath, load_graph, read_interactions
from seqenvs.text import TokenGen, read_corpus
from seqenvs.tsp import TSP, MatrixTSP, read_cities
from tests import cli

GIB = 1 << 30
CASES = {}
"""By name: a function of a folder that prepares the input and returns the call, and the message."""


@contextmanager
def memory_cap(room=GIB // 2):
    """Let this process take only so many more bytes of address space."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def call(name, message, function, *arguments, **keywords):
    CASES[name] = (lambda _: lambda: function(*arguments, **keywords)), message


def file(name, message, read, content, size=0):
    """The file's name ends the case's. Past its content it is a hole, up to `size`."""

    def prepare(folder):
        path = folder / name.split()[-1]
        with open(path, "wb") as opened:
            opened.write(content() if callable(content) else content)
            opened.truncate(max(size, opened.tell()))
        return lambda: read(path)

    CASES[name] = prepare, message


def command(name, message, *words):
    def run(folder):
        raise InputError(cli.refusal("train", *words, "--device", "cpu", "--out", folder / "run"))

    CASES[name] = (lambda folder: lambda: run(folder)), message


def header(shape, dtype="f4"):
    described = {"shape": shape, "descr": dtype, "fortran_order": False}
    npy.write_array_header_1_0(buffer := io.BytesIO(), described)
    return buffer.getvalue()


def bomb(line, gibibytes):
    """Gzip members may be joined, so one block makes a file of any unpacked size."""
    return lambda: gzip.compress(line * ((1 << 24) // len(line)), 6) * (64 * gibibytes)


def zipped(members, method=zipfile.ZIP_DEFLATED, claim=None):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
            archive.getinfo(name).file_size = claim or len(content)
    return buffer.getvalue()


def png(width, height):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    size = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + size + chunk(b"IDAT") + chunk(b"IEND")


def shared_entity(path):
    (path.parent / "kg.csv").write_text("unknown,is,unknown\n")
    (path.parent / "links.csv").write_text("".join(f"{n},unknown\n" for n in range(50_000)))
    return read_interactions(path, triples=path.parent / "kg.csv", links=path.parent / "links.csv")


call("cities", "100,000", TSP, 100_001)
call("cities in a matrix", "10,000", MatrixTSP, 10_001)
call("coordinates", "10,000,000", TSP, 100_000, 10_000)
call("envs", "GB of memory", gymnasium.make_vec, "seqenvs/TSP-v0", 10**10)
command("cities for a policy", "limit of 2,000", "tsp", "--num-cities", 9000)
command("batch", "GB of memory", "tsp", "--batch-size", 10**9)
command("network", "out of memory", "tsp", "--width", 10**6)
file(
    "cities in t.tsp",
    "limit of 100,000",
    read_cities,
    b"DIMENSION: 999999999\n".ljust(1 << 21),
    GIB,
)
file("cities in t.csv", "limit of 100,000", read_cities, lambda: b"x,y\n" + b"1,2\n" * 10**7)
file("cities in t.npy", "limit of 100,000", read_cities, header((10**8, 2)), GIB)
file("matrix in t.npy", "limit of 10,000", read_cities, header((20_000, 20_000)), 2 * GIB)
file("matrix in t.csv", "limit of 10,000", read_cities, lambda: (b"1," * 10_001 + b"1\n") * 300)

file("grid in t.binvox", "134,217,728 cells", read_shape, b"#binvox 1\ndim 513 512 512\ndata\n")
file("grid in t.npy", "134,217,728 cells", read_shape, header((1000,) * 3, "b1"), GIB)
file("side in t.npy", "16,384 a side", lambda p: CSG(instances=p), header((2, 2, 10**7), "b1"), GIB)
file("side in t.png", "16,384 a side", lambda path: CSG2D(instances=path), png(10**7, 1))
file("grid in t.png", "too large", read_shape, png(50_000, 50_000))
file("bytes in t.stl", "1,073,741,824 bytes", read_shape, b"", GIB + 1)
file("bytes in t.obj.gz", "1,073,741,824 bytes", read_shape, bomb(b"v 0 0 0\n", 3))
file("triangles in t.stl", "truncated", read_shape, bytes(80) + b"\xff" * 4 + bytes(50))
file("vertices in t.off", "Export it again", read_shape, b"OFF\n4000000000 1 0\n0 0 0\n")
file(
    "vertices in t.ply",
    "Export",
    read_shape,
    b"ply\nformat binary_little_endian 1.0\n"
    b"element vertex 4000000000\nproperty float x\nend_header\n",
)
call("primitives in an episode", "from 1 to 64", CSG, max_primitives=65)
call("depth of a postfix program", "1,000 primitives", execute, "sp(32,32,32,8)" * 10**6)
call("depth of a prefix program", "1,000 primitives", execute, "union " * 10**7, "plad")

file(
    "cities in legs.csv",
    "10,000",
    read_cities,
    b"from,to,km\n" + b"".join(b"a%d,b%d,1\n" % (n, n) for n in range(6000)),
)
call("hops", "from 1 to 32", KGPath, hops=33)
file("edges in t.tsv", "2,147,483,648 bytes", load_graph, b"a\tr\tb\n" * 1000, 2 * GIB + 1)
file("edges in t.tsv.gz", "2,147,483,648 bytes", load_graph, bomb(b"a\tr\tb\n", 9))
file("edges in t.npz", "but the limit is", load_graph, zipped({"train.npy": header((10**10, 3))}))
file("copied facts in t.csv", "share an entity", shared_entity, b"user,item\nu,1\n")

call("tokens", "1,048,576", TokenGen, len, 10**9)
call("length of a sequence", "4,096", TokenGen, max_length=4097)
file("words in a line of t.txt", "too long", read_corpus, b"so " * 300_000)
file("bytes in t.txt", "268,435,456 bytes", read_corpus, b"a b\n", GIB)
file(
    "stated bytes in t.txt.gz",
    "268,435,456 bytes",
    read_corpus,
    lambda: (
        gzip.compress(np.random.default_rng(0).bytes(1 << 20))[:-4] + struct.pack("<I", GIB // 2)
    ),
)

for name, read in {"t.csv": read_cities, "t.tsp": read_cities, "t.tsv": load_graph}.items():
    file(f"line of {name}", "line 1: the line has over", read, lambda: b"1," * (20 << 20))
file("unpacked bytes in t.npz", "unpacks to", read_cities, zipped({"a.npy": b""}, claim=3 * GIB))
file("method of t.npz", "deflate", read_cities, zipped({"a.npy": b""}, zipfile.ZIP_BZIP2))
file(
    "unpacked bytes in t.zip",
    "impossible size",
    load_model,
    zipped({"checkpoint.json": b"{}"}, claim=3 * GIB),
)
file(
    "spaces in t.zip",
    "GB of memory",
    load_model,
    zipped(
        {
            "checkpoint.json": '{"format": 1, "content": {"$full": [[9999999999], 0, "f4"]}}',
            "tensors.safetensors": struct.pack("<Q", 2) + b"{}",
        }
    ),
)
