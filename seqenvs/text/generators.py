"""The built-in corpus: short sentences from a grammar with agreement and sensible pairings."""

from collections.abc import Iterator, Sequence
from functools import cache

from seqenvs.seeding import episode_keys, episode_range, uniform
from seqenvs.text.vocabulary import END, Vocabulary

MAX_LENGTH = 12

# Who, what they are like, what they do to which things, and where.
_SCENES = (
    ("cat dog fox", "hungry small sleepy", "chase follow find", "mouse ball bird", "garden barn"),
    ("cook baker", "busy young tired", "bake slice taste", "cake pie", "kitchen market"),
    ("poet student", "young tired quiet", "read write find", "letter book", "library garden"),
    ("sailor pilot", "old busy brave", "paint repair follow", "boat map", "harbour storm"),
)
_DRAWS = 16


def sentences(count: int, seed: int = 0) -> list[list[str]]:
    """Generate sentences such as "two hungry cats chase a ball in the barn ." as lists of words."""
    numbers = uniform(episode_keys(*episode_range(seed, 0, count)), (_DRAWS,))
    return [_sentence(iter(row)) for row in numbers.tolist()]


@cache
def vocabulary() -> Vocabulary:
    """Return the end token and every word of the grammar."""
    words = {"the", "a", "an", "two", "some", "in", "never", "often", "."}
    for who, traits, verbs, things, places in _SCENES:
        words.update(f"{traits} {places}".split())
        words.update(form for word in f"{who} {verbs}".split() for form in (word, f"{word}s"))
        words.update(things.split())
    return Vocabulary([END, *sorted(words)])


def _sentence(numbers: Iterator[float]) -> list[str]:
    def pick(options: Sequence[str] | str) -> str:
        options = options.split() if isinstance(options, str) else options
        return options[int(next(numbers) * len(options))]

    who, traits, verbs, things, places = _SCENES[int(next(numbers) * len(_SCENES))]
    is_plural = next(numbers) < 0.4
    subject = [pick(traits)] * (next(numbers) < 0.6) + [pick(who) + "s" * is_plural]
    article = pick("the two some" if is_plural else "the a")
    words = ["an" if article == "a" and subject[0][0] in "aeiou" else article, *subject]
    words += [pick("never often")] * (next(numbers) < 0.3)
    words += [pick(verbs) + "s" * (not is_plural), pick("the a"), pick(things)]
    words += ["in", "the", pick(places)] * (next(numbers) < 0.6)
    return [*words, "."]
