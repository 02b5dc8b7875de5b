"""The built-in prompts of `text-sentiment`: openings of reviews, with no opinion in them yet."""

import numpy as np

_SUBJECTS = """
movie film book album restaurant hotel game show play concert camera phone laptop story plot ending
acting service food coffee room flight trip course lecture museum exhibition novel song soundtrack
series episode sequel script cast director author band app website software update car bike shop
delivery package manual battery screen keyboard design menu dessert pizza tour beach city festival
match team season performance documentary article podcast interview workshop conference apartment
garden recipe printer airline library gym
""".split()  # noqa: SIM905
_FORMS = (
    "The {} was", "This {} is", "I thought the {}", "Overall, the {}", "My opinion of the {} is",
    "When I first saw the {}, I", "Honestly, this {}", "After a week, the {}",
    "What can I say about the {}? It", "We talked about the {}, and", "Their new {}",
    "I have to say that the {}", "Compared with the last {}, it", "As for the {},",
    "Most people found the {}", "The thing about this {} is",
)  # fmt: skip


def openings() -> list[list[str]]:
    """Return prompts to train, validate and test on. No two sets share a subject."""
    subjects = np.random.default_rng(0).permutation(_SUBJECTS).tolist()
    test, validation, train = subjects[:16], subjects[16:24], subjects[24:]
    return [
        [
            form.format(subject)
            for at, subject in enumerate(part)
            for form in _FORMS[at % step :: step]
        ]
        for part, step in ((train, 1), (validation, 4), (test, 2))
    ]
