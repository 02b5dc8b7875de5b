"""Find the tables of a data set among files and folders, and read them."""

import re
from collections.abc import Iterable
from pathlib import Path

from seqenvs.errors import FileFormatError
from seqenvs.files.opening import FilePath, unpacked_name
from seqenvs.kg.building import Interaction, build_interaction_data, build_triple_data
from seqenvs.kg.columns import Table, opens_with_an_interaction
from seqenvs.kg.data import InteractionData, TripleData
from seqenvs.kg.headers import INTERACTION, LINK, TRIPLE

_TEXT = r"(\.(txt|tsv|csv|tab|dat))?"
_ROLES = {
    "train": rf"(.*[._-])?train(ing)?(\.inter|{_TEXT})",
    "valid": rf"(.*[._-])?(dev|val|valid|validation)(\.inter|{_TEXT})",
    "test": rf"(.*[._-])?test(ing)?(\.inter|{_TEXT})",
    "interactions": rf".*\.inter|(interactions|ratings|user_artists|bx-book-ratings){_TEXT}",
    "triples": rf".*\.kg|(kg|triples|facts){_TEXT}",
    "links": rf".*\.link|links?{_TEXT}",
    "kgcn_links": r"item_index2entity_id\.txt",
    "kgcn_labels": r"ratings_final\.txt",
    "kgcn_triples": r"kg_final\.txt",
}
_INTERACTION_ROLES = {"interactions", "kgcn_links", "kgcn_labels"}


def _survey(folder: Path) -> dict[str, list[Path]]:
    """Sort a folder's files by what their names say; other tables go under `"other"`."""
    found: dict[str, list[Path]] = {}
    try:
        files = sorted(path for path in folder.iterdir() if path.is_file())
    except OSError as error:
        cause = f"the folder cannot be read ({error.strerror})."
        raise FileFormatError(folder, None, cause) from None
    for path in files:
        name = unpacked_name(path).name.lower()
        if name.startswith((".", "~$", "readme", "license")):
            continue
        role = next((role for role, form in _ROLES.items() if re.fullmatch(form, name)), "other")
        if role != "other" or name.endswith((".txt", ".tsv", ".csv")):
            found.setdefault(role, []).append(path)
    return found


def _one(files: dict[str, list[Path]], role: str) -> Path | None:
    paths = files.get(role, [])
    # `train.txt` is the split itself; `neg_train.txt` beside it is something else.
    paths = [path for path in paths if not re.search("[_-]", path.name)] or paths
    if len(paths) > 1:
        cause = f"both {paths[0].name} and {paths[1].name} could be the {role} file. Keep one."
        raise FileFormatError(paths[0].parent, None, cause)
    return paths[0] if paths else None


def _main_files(folder: Path, files: dict[str, list[Path]], role: str) -> dict[str, Path] | Path:
    """Return a folder's files by split, or its one unsplit file."""
    splits = {name: path for name in ("train", "valid", "test") if (path := _one(files, name))}
    if "train" in splits:
        return splits
    single = _one(files, role) or (files["other"][0] if len(files.get("other", ())) == 1 else None)
    if single is None or splits:
        cause = f"found no train file. Add train.txt, or name a single file of {role} instead."
        raise FileFormatError(folder, None, cause)
    return single


def _filled(table: Table, content: str) -> Table:
    if table.is_empty:
        raise FileFormatError(table.path, None, f"the file holds no {content}. Write one a line.")
    return table


def _split_tables(
    paths: dict[str, Path], roles: tuple[str, ...], columns: str | None, content: str
) -> dict[str, Table]:
    train = _filled(Table(paths["train"], roles, columns), content)
    others = {name: path for name, path in paths.items() if name != "train"}
    return {"train": train} | {n: Table(p, roles, columns, train) for n, p in others.items()}


def holds_interactions(path: FilePath) -> bool:
    """Tell from the names of files, or else from a first row, what kind of data set a path is."""
    path = Path(path)
    if path.is_dir():
        files = _survey(path)
        if _INTERACTION_ROLES & files.keys():
            return True
        main = _main_files(path, files, "triples")
        path = main if isinstance(main, Path) else main["train"]
    return opens_with_an_interaction(path)


def read_triples(path: FilePath, *, columns: str | None = None) -> TripleData:
    """Read a folder of train, valid (or dev) and test files, or one file, which is split.

    Args:
        path: The folder or the file. Files may be gzipped.
        columns: The order of the columns where there is no header: `"hrt"` by default, `"htr"`,
            or names as in a header, such as `"head,tail,relation,weight"`.
    """
    path = Path(path)
    main = _main_files(path, _survey(path), "triples") if path.is_dir() else path
    if isinstance(main, Path):
        return build_triple_data(_filled(Table(main, TRIPLE, columns), "triples"))
    return build_triple_data(_split_tables(main, TRIPLE, columns, "triples"))


def read_interactions(
    path: FilePath,
    *,
    triples: FilePath | None = None,
    links: FilePath | None = None,
    columns: str | None = None,
) -> InteractionData:
    """Read RecBole's files, KGCN's, or a table of users and items. Ratings are ignored.

    Args:
        path: A folder, or the interactions file. Beside `x.inter`, `x.kg` and `x.link` are read.
        triples: Facts about the items, in place of those that the folder has.
        links: A table of item and entity. Without one, an item is the entity of the same name.
        columns: The interactions' columns where there is no header, like `"user,item,time"`;
            or their titles, like `"user=Buyer,item=Code,time=Ordered"`.
    """
    path = Path(path)
    if path.is_dir():
        files = _survey(path)
        if "kgcn_labels" in files and "interactions" not in files:
            return _read_kgcn_final(files["kgcn_labels"][0], triples or _one(files, "kgcn_triples"))
        main = _main_files(path, files, "interactions")
    else:
        main, files = path, _recbole_siblings(path)
    triples = triples or _one(files, "triples")
    links = links or _one(files, "kgcn_links") or (_one(files, "links") if triples else None)
    linked = None if links is None else Table(links, LINK).links()
    facts = () if triples is None else Table(triples, TRIPLE)

    def rows(table: Table) -> Iterable[Interaction]:
        if "kgcn_links" in files and linked is not None:  # KGCN keeps only the linked items.
            return (row for row in table.interactions() if row[1] in linked)
        return table.interactions()

    if isinstance(main, Path):
        table = _filled(Table(main, INTERACTION, columns), "interactions")
        return build_interaction_data(rows(table), facts, linked)
    tables = _split_tables(main, INTERACTION, columns, "interactions")
    return build_interaction_data({name: rows(t) for name, t in tables.items()}, facts, linked)


def _recbole_siblings(path: Path) -> dict[str, list[Path]]:
    stem, is_recbole, _ = unpacked_name(path).name.rpartition(".inter")
    if not is_recbole or not path.is_file():
        return {}
    files = _survey(path.parent)
    return {
        role: [other for other in files.get(role, ()) if other.name.startswith(stem + suffix)]
        for role, suffix in (("triples", ".kg"), ("links", ".link"))
    }


def _read_kgcn_final(ratings: Path, triples: FilePath | None) -> InteractionData:
    """Read what KGCN's preprocessing writes: user, item, and 1, or 0 for a sampled negative."""
    table = Table(ratings, INTERACTION, "user,item,time")
    rows = ((user, item, None) for user, item, label in table.interactions() if label)
    return build_interaction_data(rows, () if triples is None else Table(triples, TRIPLE, "hrt"))
