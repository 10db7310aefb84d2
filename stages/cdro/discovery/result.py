"""What `cdro.discover` returns."""

from collections import defaultdict
from pathlib import Path
from textwrap import fill as wrapped

import numpy as np
import pandas as pd

from cdro.core.errors import CdroError, some
from cdro.core.text import aligned
from cdro.data.dataset import Dataset
from cdro.discovery.candidates import KINDS, Candidate, as_options
from cdro.discovery.examine import Findings
from cdro.discovery.failures import CLASSES, FEWEST
from cdro.discovery.prompts import top_prompts
from cdro.report.layout import fill, in_frame
from cdro.report.pictures import picture_of
from cdro.storage.csv_output import save_csv
from cdro.storage.files import Folder, save_text

ACCURACIES = [
    f"accuracy_{side}{end}" for side in ("with", "without") for end in ("", "_low", "_high")
]
COLUMNS = ["label", "rank", "phrase", "kind", "synonyms", *ACCURACIES, "command"]
FILES = "report.html", "candidates.csv", "examples.csv", "mislabelled.csv"
EXAMPLES, PICTURES, PICTURED, LISTED = 10, 8, 30, 10


class Discovery:
    """`candidates`, their `examples`, the likely `mislabelled`, `prompts` and the `report`."""

    def __init__(self, data: Dataset, found: Findings, model: str, notes: list[str]) -> None:
        index, wrong = data.index, found.outcomes.likely_mislabelled()
        # A model that leans on a shortcut is just as sure of its wrong answers on counterexamples.
        explained = [c.rows[0] for c in found.candidates if "shortcut" in c.kind]
        wrong = wrong[~np.isin(wrong.rows, np.concatenate([[], *explained]))]
        self._by_class: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in found.candidates:
            self._by_class[index.classes[candidate.label]].append(candidate)
        ranked = [(n, r, c) for n, own in self._by_class.items() for r, c in enumerate(own, 1)]
        self.candidates = pd.DataFrame([_row(*entry) for entry in ranked], columns=COLUMNS)
        shown = [(n, r, index.paths[row]) for n, r, c in ranked for row in c.rows[0][:EXAMPLES]]
        self.examples = pd.DataFrame(shown, columns=["label", "rank", "path"])
        doubts = [*zip(wrong.rows, wrong.labels, wrong.rivals, strict=True)]
        named = [(index.paths[row], index.classes[a], index.classes[b]) for row, a, b in doubts]
        self.mislabelled = pd.DataFrame(named, columns=["path", "label", "looks_like"])
        self.prompts = top_prompts(found.candidates)

        right = found.outcomes.right
        self._headline = f"{model} gets {right.mean():.1%} of {len(right):,} images right. "
        self._headline += _verdict(found.candidates, index.classes)
        self._notes = [
            f"Nearly all of {index.classes[c.label]}, and little else, fits “{c.other_names[0].text}”. "
            + KINDS[c.kind]
            for c in found.unvarying
        ] + notes
        if others := [name for n, name in enumerate(index.classes) if n not in found.examined]:
            rule = f"the {CLASSES} with most errors, of those with {3 * FEWEST} images"
            self._notes.append(f"No phrases were sought for {some(others)}: only for {rule}.")
        pictures = {
            id(c): [[picture_of(data, row, "") for row in side[:PICTURES]] for side in c.rows]
            for c in found.candidates[:PICTURED]
        }
        self.report = fill(
            Path(__file__).with_suffix(".html"),
            title="What the model fails on",
            headline=self._headline,
            options=as_options(self.prompts),
            notes=self._notes,
            classes=self._by_class,
            kinds=KINDS,
            span=_span,
            as_options=as_options,
            pictures=lambda candidate: pictures.get(id(candidate), [[], []]),
            doubted=len(named),
            mislabelled=[
                picture_of(data, row, f"{label}, looks like {rival}")
                for row, (_, label, rival) in zip(wrong.rows[: 2 * PICTURES], named, strict=False)
            ],
        )

    def save(self, folder: Folder) -> None:
        """Only an earlier discovery is replaced."""
        check_destination(Path(folder))
        tables = self.candidates, self.examples, self.mislabelled
        for name, table in zip(FILES[1:], tables, strict=True):
            save_csv(Path(folder, name), [*table.columns], table.itertuples(index=False))
        save_text(Path(folder, FILES[0]), self.report)

    def __repr__(self) -> str:
        rows = [
            [label, c.phrase, c.kind, *map(_span, c.ranges)]
            for label, own in [*self._by_class.items()][:LISTED]
            for c in own[:3]
        ]
        header = ["class", "phrase", "kind", "accuracy with it", "without"]
        parts = [wrapped(self._headline, 100), aligned([header, *rows], left=3) * bool(rows)]
        parts += [f"To guard against it: {as_options(self.prompts)}"] * bool(self.prompts)
        parts += [f"Likely label errors: {len(self.mislabelled):,}."] * bool(len(self.mislabelled))
        parts += [wrapped(f"Note: {note}", 100, subsequent_indent="  ") for note in self._notes]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _repr_html_(self) -> str:
        return in_frame(self.report)


def _row(label: str, rank: int, one: Candidate) -> list[object]:
    accuracies = [round(share, 4) for side in one.ranges for share in side]
    command = f"cdro fit DATA --out DIR {as_options(one.prompts)}"
    return [label, rank, one.phrase, one.kind, "; ".join(one.synonyms), *accuracies, command]


def _span(side: list[float]) -> str:
    return f"{side[0]:.0%} ({100 * side[1]:.0f} to {100 * side[2]:.0f})"


def _verdict(candidates: list[Candidate], classes: list[str]) -> str:
    if not candidates or "shortcut" not in (kind := candidates[0].kind):
        return "No shortcut stands out, which does not prove that there is none."
    named = [f"{c.phrase} in {classes[c.label]}" for c in candidates if c.kind == kind]
    verb = "does worse on" if kind == "shortcut" else "may do worse on"
    return f"It {verb} {some(named, 3)}. Only you can tell a shortcut from a real cause."


def check_destination(folder: Path) -> None:
    taken = [name for name in FILES if (folder / name).exists()]
    earlier = folder / FILES[1]
    ours = earlier.is_file() and earlier.read_bytes().startswith(",".join(COLUMNS).encode())
    if folder.is_file() or (taken and not ours):
        cause = f"{folder} has {some(taken) or 'a file of its name'}, and is no earlier discovery."
        raise CdroError(cause, "Name another folder.")
