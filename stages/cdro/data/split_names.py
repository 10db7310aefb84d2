"""What the name of a folder, file, column or value says about a split."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

NUMBERS = {"0": "train", "1": "val", "2": "test"}  # as Waterbirds and CelebA have them
WORDS = dict.fromkeys(("train", "training", "trainval", "trn"), "train")
WORDS |= dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val")
WORDS |= dict.fromkeys(("test", "testing"), "test")
WORDS |= dict.fromkeys(("eval", "evaluation", "holdout", "heldout"), "held out")
ORDER = ("", "train", "val", "test", "none")  # where two are given for one image, the later holds
FILLER = "(?:data|dataset|set|split|images?|imgs?|files?|list|is|in|for|use|used|flag)"
JOINED = re.compile(f"{FILLER}?({'|'.join(WORDS)}){FILLER}?")
ADVICE = (
    "Say what each name means in data.splits, such as -S 'data.splits={{{}: test}}'. "
    "A name can be train, val, test or none (left out). A name or a column can be any (no split)."
)


class Name(NamedTuple):
    split: str  # empty unless it names just one
    rest: str  # its other words, without filler

    @property
    def qualifier(self) -> str:
        return re.sub(r"[\d_]", "", self.rest)


def words_in(name: str) -> list[str]:
    """In lower case, cut at marks, digits and capitals: PublicTest2 is public, test, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"\b(h[oe]ld)[\W_]out\b", r"\1out", spaced))


@lru_cache(2**12)
def parse(name: str) -> Name:
    splits, rest = set(), []
    for word in words_in(name):
        if found := JOINED.fullmatch(word):
            splits.add(WORDS[found[1]])
        elif not re.fullmatch(FILLER, word):
            rest.append(word)
    splits -= {"val"} if splits == {"train", "val"} else set()
    return Name(splits.pop() if len(splits) == 1 else "", "_".join(rest))


def is_plain_split(name: str) -> bool:
    return bool(parse(name).split) and not parse(name).qualifier


def splits_named(names: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """The split of each of `names` that has one. `given` is the user's own word on some.

    Where nothing is called val, a holdout or a public test set beside another test set serves as it.
    """
    found = {name: given.get(name.casefold()) or parse(name).split for name in names}
    held = {name for name, split in found.items() if split == "held out"}
    public = {n for n, split in found.items() if split == "test" and "public" in words_in(n)}
    spare = held | {name for name in public if name.casefold() not in given}
    others = {split for name, split in found.items() if name not in spare}
    found |= dict.fromkeys(spare, "val" if "test" in others and "val" not in others else "test")
    return {name: split for name, split in found.items() if split}
