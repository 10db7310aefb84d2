"""What discovery says of one class and one phrase."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cdro.concepts.vocabulary import Phrase
from cdro.core.arrays import Floats, Ints

Kind = Literal["shortcut", "possible shortcut", "like another class", "hard", "never varies"]
KINDS: dict[Kind, str] = {
    "shortcut": "It is usual for another class, and the model does worse on it.",
    "possible shortcut": "It goes with another class, though no loss of accuracy could be shown.",
    "like another class": "It is usual for another class, but shades into the class itself.",
    "hard": "The model does worse on it, but it goes with no other class.",
    "never varies": "It may be the class itself, or a shortcut that only pictures can guard against.",
}
Prompts = dict[str, dict[str, list[str]]]  # by attribute and value
ANY = "A photo"  # the prompt of a value that is only the lack of the other
PROMPTS = 2  # for each value


@dataclass(frozen=True)
class Candidate:
    """A class's images have two sides: with the phrase, where the model does worse, and without."""

    label: int
    kind: Kind
    names: list[Phrase]  # the phrase and its near-synonyms. With none, it is the other side's lack
    other_names: list[Phrase]
    accuracy: tuple[Floats, Floats]  # draws of it, with and without
    rows: tuple[Ints, Ints]  # of the data, with and without, the clearest first

    @property
    def phrase(self) -> str:
        return self.names[0].text if self.names else f"anything but {self.other_names[0].text}"

    @property
    def synonyms(self) -> list[str]:
        return [phrase.text for phrase in (self.names or self.other_names)[1:]]

    @property
    def least_gap(self) -> float:
        return float(np.quantile(self.accuracy[1] - self.accuracy[0], 0.05))

    @property
    def ranges(self) -> list[list[float]]:
        """For each side, the median accuracy and the ends of its 90% range."""
        return [np.quantile(draws, [0.5, 0.05, 0.95]).tolist() for draws in self.accuracy]

    @property
    def prompts(self) -> Prompts:
        sides = {_word(n[0]) if n else "other": n for n in (self.names, self.other_names)}
        values = {v: [p.prompt for p in sides[v][:PROMPTS]] or [ANY] for v in sorted(sides)}
        return {"_or_".join(value for value in values if sides[value]): values}


def as_options(prompts: Prompts) -> str:
    """For a shell."""
    values = ((f"{a}/{v}", texts) for a, own in prompts.items() for v, texts in own.items())
    return shlex.join(
        w for name, texts in values for t in texts for w in ("--prompt", f"{name}={t}")
    )


def _word(phrase: Phrase) -> str:
    words = re.findall(r"\w+", phrase.text.lower())
    return "_".join(word for word in words if word not in ("a", "an", "the")) or "phrase"
