"""The splits and classes that the names of folders give."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from cdro.core.errors import CdroError, some
from cdro.data.split_names import ADVICE, ORDER, parse, splits_named
from cdro.data.values import NO_CLASS

Folder = tuple[str, ...]
LAYOUTS = "Give a table of paths and labels, or folders: class/image or split/class/image."
# Folders that only bundle files: batch_2, day3, images_part_1, 2024-05-01, 100CANON.
BUNDLES = "batch|part|shard|chunk|day|session|upload|cam|camera|folder|images|patient|video"
DATE = r"(19|20)\d\d([-_.]?[01]\d[-_.]?[0-3]\d|[-_.][01]\d$)"
BUNDLE = re.compile(rf"(?i:(.*[\W_])?({BUNDLES})[\W_]*\d+)|{DATE}.*|\d{{3}}[A-Z_][A-Z_\d]{{4}}")


class Place(NamedTuple):
    split: str  # empty for none
    rest: Folder  # the path without what names the split


def places_of(
    folders: Collection[Folder], given: Mapping[str, str], labelled: bool
) -> dict[Folder, Place]:
    """`given` is data.splits, and `labelled` says whether a table gives the classes.

    A name is a split if a neighbour's differs from it only in the split (seg_train, seg_test). So is
    one that cannot be a class, if it says nothing else or lies beside another split.
    """
    inside: dict[Folder, set[str]] = defaultdict(set)
    for folder in folders:
        for depth, name in enumerate(folder):
            inside[folder[:depth]].add(name)
    places: dict[Folder, Place] = {(): Place("", ())}
    divided: list[Folder] = []  # the folders that hold splits
    for parent, names in sorted(inside.items()):
        named = {n: split for n, split in splits_named(names, given).items() if split != "any"}
        kinds = Counter(kind for kind, _ in {(parse(n).qualifier, s) for n, s in named.items()})
        above, rest = places[parent]
        deep = labelled or any((*parent, name) in inside for name in named)
        several = deep and len(set(named.values())) > 1
        if several:
            # An archive that holds the same layout again adds no class.
            outer = [folder for folder in divided if parent[: len(folder)] == folder and not above]
            rest = places[outer[0]].rest if outer else rest
            divided.append(parent)
        qualified = all(parse(name).qualifier for name in named)  # as in cat_train and dog_train
        for name in names:
            split, qualifier = named.get(name, ""), parse(name).qualifier
            paired = name.casefold() in given or kinds[qualifier] > 1
            no_class = (
                len(names) == 1 or (*parent, name) in inside or (labelled and split != "train")
            )
            plain = no_class and above in ("", split) and (not qualifier or parent[-1:] == (name,))
            if split and (paired or plain or several):
                own = (parse(name).rest,) if qualified and parse(name).split else ()
                places[(*parent, name)] = Place(max(above, split, key=ORDER.index), rest + own)
            else:
                places[(*parent, name)] = Place(above, (*rest, name))
        left = sorted(name for name in named if places[(*parent, name)].split == "")
        only_splits = len(named) == len(names) and len(set(named.values())) > 1
        odd_test = labelled and len(named) < len(names) and "test" in map(named.get, left)
        if left and (only_splits or odd_test):
            cause = f"The folders {some(sorted(names))} may be splits, or may not."
            raise CdroError(cause, ADVICE.format(left[-1]))
    return {folder: places[folder] for folder in folders}


def classes_of(
    sizes: Mapping[Folder, int], places: Mapping[Folder, Place], level: int | None
) -> dict[Folder, str]:
    """The class of each folder that has one. `sizes` counts their images.

    The classes are the first names that differ among the training images, or the `level`th.
    """
    training = "train" if any(place.split == "train" for place in places.values()) else ""
    paths = {place.rest for place in places.values() if place.split == training}
    depth = _depth_of_classes(paths, level)
    known = {path[depth].casefold(): path[depth] for path in paths if len(path) > depth}
    several = Counter(split for split, rest in set(places.values()) if rest)
    classes = {}
    for folder, (split, rest) in places.items():
        if split == training:
            classes[folder] = rest[depth] if len(rest) > depth else ""
        elif split and rest:
            # One folder of no known class holds unlabelled images. Among others, it is a new class.
            own = rest[min(depth, len(rest) - 1)]
            new = own if several[split] > 1 and not BUNDLE.fullmatch(own) else ""
            classes[folder] = next(
                (known[n] for n in map(str.casefold, (own, *rest)) if n in known), new
            )

    # A few images outside the layout are left out. Many, or ones sorted by class, need a word.
    strays = [folder for folder in sizes if not classes.get(folder) and not places[folder].split]
    strays = [folder for folder in strays if not any(map(NO_CLASS.fullmatch, folder))]
    by_class = [folder for folder in strays if known.keys() & map(str.casefold, folder)]
    splits = {place.split for place in places.values()} - {""}
    if by_class or (
        len(splits) < 2 and 4 * sum(map(sizes.__getitem__, strays)) > sum(sizes.values())
    ):
        names = sorted({"/".join(folder) or "the top folder" for folder in by_class or strays})
        kind, advice = (
            ("split", ADVICE.format(names[0].split("/")[0])) if splits else ("class", LAYOUTS)
        )
        raise CdroError(f"The images in {some(names, 3)} lie in no {kind}.", advice)
    return classes


def _depth_of_classes(paths: set[Folder], level: int | None) -> int:
    depths = range(max(map(len, paths), default=0))
    names = [sorted({path[depth] for path in paths if len(path) > depth}) for depth in depths]
    varying = [depth for depth in depths if len(names[depth]) > 1]
    if level is None:
        varying = [depth for depth in varying if not all(map(BUNDLE.fullmatch, names[depth]))]
    if len(varying) < (level or 1):
        found = some(sorted("/".join(path) or "the top" for path in paths), 3) or "no folder"
        cause = f"No table labels the images, and their folders ({found}) do not look like classes."
        raise CdroError(cause, f"{LAYOUTS} --label folder takes any folders for classes.")
    if level is None and len(varying) > 1:
        # If most inner names recur under several outer ones, either level may be the classes.
        outer, inner = varying[:2]
        spread = Counter(
            name for _, name in {(p[outer], p[inner]) for p in paths if len(p) > inner}
        )
        if 2 * sum(count > 1 for count in spread.values()) > len(spread):
            cause = (
                f"The classes may be {some(names[outer], 3)}, or {some(names[inner], 3)} in them."
            )
            raise CdroError(cause, "Give --label folder or --label folder2 (data.label).")
    return varying[(level or 1) - 1]
