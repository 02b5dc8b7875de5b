import functools
import re
import shlex
from pathlib import Path

import gymnasium
import pytest
import tyro

from tests import cli
from tests.tasks import IDS

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}
# The tutorial's code has a test of its own.
WITH_CODE = [name for name in PAGES if "```python" in PAGES[name] and "tutorial" not in name]
COMMANDS = {
    command
    for text in PAGES.values()
    for found in re.findall(
        r"^(seqenvs [a-z].*)$|`(seqenvs [^`]*)`", text.replace("\\\n", ""), re.M
    )
    if (command := "".join(found)).count(" ") > 2 and not re.search(r"\[|\.\.\.|PRESET", command)
}


@pytest.mark.parametrize("page", WITH_CODE)
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.S))
    for name in set(re.findall(r"berlin52[.\w]+", source)):
        Path(name).write_bytes((request.getfixturevalue("data") / "tsplib" / name).read_bytes())
    exec(compile(source, page, "exec"), {})


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_a_command_on_a_page_is_understood(command, monkeypatch):
    def only_parse(thing, **options):
        inert = thing if isinstance(thing, type) else functools.wraps(thing)(lambda *_, **__: None)
        parse(inert, **options)
        raise SystemExit(0)

    parse = tyro.cli
    monkeypatch.setattr(tyro, "cli", only_parse)
    cli.output(*shlex.split(command)[1:])


@pytest.mark.parametrize("id", IDS)
def test_an_env_has_a_page_in_the_usual_order_with_every_key(id):
    (page,) = (text for name, text in PAGES.items() if "envs/" in name and f"`{id}`" in text)
    headings = ["Observation", "Action", "Reward", "Ending", "IDs", "Results", "History"]
    assert re.findall(r"^(?:(!)\[|(```)python|## (.*))", page, re.M) == [
        ("!", "", ""),
        ("", "```", ""),
        *(("", "", heading) for heading in headings),
    ]
    if "| Key | Shape" in page:
        assert all(f"`{key}`" in page for key in gymnasium.make(id).observation_space)
