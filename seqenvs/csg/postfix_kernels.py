"""numba twins of the grammar in `postfix.py`, which write into a `Draft`."""

from numpy import ndarray, uint64

from seqenvs.csg.language import FIRST_PRIMITIVE
from seqenvs.jit import lean_kernel


@lean_kernel
def _kind(depth: int, budget: int) -> int:
    """Return the row of `Postfix.masks` that applies."""
    return 4 * (budget > 0 or depth == 0) + 2 * (depth >= 2) + (depth == 1)


@lean_kernel
def read(
    instructions: ndarray,
    masks: ndarray,
    mask: ndarray,
    tokens: ndarray,
    length: ndarray,
    code: ndarray,
    depth: ndarray,
    budget: ndarray,
    action: ndarray,
    live: ndarray,
    done: ndarray,
) -> None:
    """Append each live row's token. A mask is long, so it is written only when it changes."""
    for row in range(len(action)):
        if not live[row]:
            continue
        instruction, before = instructions[action[row]], _kind(depth[row], budget[row])
        tokens[row, length[row]] = action[row]
        if instruction == 0:
            done[row] = True
        else:
            pushes = instruction >= FIRST_PRIMITIVE
            code[row, length[row]] = instruction
            budget[row] -= pushes and depth[row] > 0
            depth[row] += 1 if pushes else -1
        length[row] += 1
        kind = _kind(depth[row], budget[row])
        for token in range(mask.shape[1] if kind != before else 0):
            mask[row, token] = masks[uint64(kind), token]
