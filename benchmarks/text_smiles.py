"""The share of a text run's samples that RDKit reads as molecules, and how many are new."""

import argparse
from pathlib import Path

from rdkit import Chem, RDLogger

from seqenvs.agents.runs import open_run
from seqenvs.agents.text.writing import write


def molecules(texts: list[str]) -> list[str]:
    """Return the canonical SMILES of the valid ones."""
    return [Chem.MolToSmiles(found) for found in map(Chem.MolFromSmiles, texts) if found]


def main() -> None:
    flags = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    flags.add_argument("run", type=Path, help="the folder of `seqenvs train text` on SMILES")
    flags.add_argument("--count", type=int, default=10_000)
    args = flags.parse_args()
    RDLogger.DisableLog("rdApp.*")
    task, model = open_run(args.run)
    valid = molecules(write(model, task.problem, args.count, [], 1.0, 0))
    known = molecules(task.data.vocabulary.texts(*task.data.train))
    print(
        f"Of {args.count:,} samples, {len(valid) / args.count:.1%} are valid, and "
        f"{len(set(valid) - set(known)) / args.count:.1%} are distinct and not in the corpus."
    )


if __name__ == "__main__":
    main()
