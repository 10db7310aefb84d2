"""The files in a folder, by kind, and finding the one that a table's cell means."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from PIL import Image

from cdro.core.errors import some
from cdro.core.text import counted
from cdro.data.images import FORMATS
from cdro.data.masks import masks_among

IMAGES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif"}
IMAGES |= {".tif", ".tiff", ".ppm", ".pgm", ".pbm"}
# Pictures that we cannot decode, by what to call them.
UNREADABLE = {
    suffix: kind
    for kind, suffixes in {
        "HEIC": ".heic .heif",
        "DICOM": ".dcm .dicom .ima",
        "video": ".mp4 .mov .avi .mkv .webm .m4v .mpg .wmv",
        "camera raw": ".cr2 .cr3 .nef .arw .dng .raf .orf .rw2",
        "other picture": ".jxl .jp2 .svg .pdf .psd .exr .nii .svs .fits",
    }.items()
    for suffix in suffixes.split()
}
TEXT = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".md", ".yaml", ".yml"}
HIDDEN = re.compile(r"\.|~\$|__MACOSX$|@eaDir$|(?i:thumbs\.db|desktop\.ini)$")


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def find_images(folder: Path) -> list[Path]:
    """Its images, and the photographs among its files that we cannot decode, so they are reported."""
    listing = Listing(folder)
    heic = [name for name in listing.others if UNREADABLE.get(suffix_of(name)) == "HEIC"]
    return sorted(folder / name for name in listing.decodable + heic)


class Listing:
    """Paths are from the folder, with slashes. It is walked only if they are asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def files(self) -> list[str]:
        """At any depth, without hidden files and folders, or results that `fit` saved there."""
        found: list[str] = []
        top = len(os.path.join(self.folder, ""))  # noqa: PTH118
        for parent, folders, names in os.walk(self.folder, followlinks=True):
            ours = "report.html" in names and Path(parent, "evaluation/result.json").exists()
            folders[:] = (n for n in folders if not (ours or HIDDEN.match(n) or _loops(parent, n)))
            above = f"{parent[top:]}/".replace(os.sep, "/").lstrip("/")
            found += [above + name for name in names if not (ours or HIDDEN.match(name))]
        return sorted(found)

    @cached_property
    def decodable(self) -> list[str]:
        """By suffix, or by content where that says nothing, as after a download."""
        suffixes = zip(self.files, map(suffix_of, self.files), strict=True)
        known = TEXT | UNREADABLE.keys()
        return [n for n, s in suffixes if s in IMAGES or (s not in known and self._opens(n))]

    @cached_property
    def masks(self) -> set[str]:
        return masks_among(self.decodable, self.folder)

    @cached_property
    def images(self) -> list[str]:
        return [name for name in self.decodable if name not in self.masks]

    @cached_property
    def others(self) -> list[str]:
        return sorted(set(self.files) - set(self.decodable))

    def unread(self, used: Collection[str] = ()) -> list[str]:
        """A note for each kind of file that is neither an image nor in `used`."""
        others = [name for name in self.others if name not in used]
        kinds = Counter(UNREADABLE.get(suffix_of(name)) for name in others)
        notes = [
            f"{counted(count, f'{kind} file')} cannot be read. Convert such files to JPEG or PNG."
            for kind, count in kinds.items()
            if kind
        ]
        if self.masks:
            masks = counted(len(self.masks), "mask was", "masks were")
            notes.append(f"{masks} passed over: {some(sorted(self.masks), 3)}.")
        rest = Counter(s or "no suffix" for s in map(suffix_of, others) if s not in UNREADABLE)
        counts = ", ".join(f"{count:,} {suffix}" for suffix, count in rest.most_common(8))
        return notes + [f"Files that are not images were passed over: {counts}."] * bool(rest)

    def exact(self, cell: str, near: str = "") -> str | None:
        """The file that `cell` is the path of, from the inner folder `near` or from the top."""
        path = posixpath.normpath(cell.replace("\\", "/"))
        if not cell or "\0" in cell:
            return None
        for found in dict.fromkeys((posixpath.normpath(posixpath.join(near, path)), path)):
            if found in self._walked or os.path.isfile(os.path.join(self.folder, found)):  # noqa: PTH113, PTH118
                return found
        return None

    def like(self, cell: str, moved: bool = True) -> list[str]:
        """The images whose paths end most like `cell`, whatever its letter case or suffix.

        Unless they may have `moved`, they must lie in the folder that it names.
        """
        *folders, name = plain(posixpath.normpath(cell.replace("\\", "/"))).split("/")
        found = self._by_name.get(name) or self._by_name.get(stem_of(name), [])
        # A folder that is here and lacks the file is not made up for by a namesake in another.
        for folder in (
            folder for folder in folders[-1:] if folder in self._folder_names or not moved
        ):
            found = [path for path in found if folder in plain(path).split("/")[:-1]]
        for folder in reversed(folders[:-1]) if len(found) > 1 else ():
            found = [path for path in found if folder in plain(path).split("/")[:-1]] or found
        return found

    @property
    def _walked(self) -> Collection[str]:
        return self._file_set if "files" in vars(self) else ()

    @cached_property
    def _file_set(self) -> set[str]:
        return set(self.files)

    @cached_property
    def _folder_names(self) -> set[str]:
        folders = {path.rpartition("/")[0] for path in self.images}
        return {name for folder in folders for name in plain(folder).split("/")}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.images + [p for p in self.others if suffix_of(p) in UNREADABLE]:
            name = plain(path.rpartition("/")[2])
            for key in {name, stem_of(name)}:
                found[key].append(path)
        return found

    def _opens(self, name: str) -> bool:
        try:
            with Image.open(self.folder / name, formats=FORMATS):
                return True
        except Image.DecompressionBombError:
            return True
        except (OSError, ValueError):
            return False


def plain(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFC", text)).casefold()


def stem_of(name: str) -> str:
    """Without an image's suffix. A number also loses the zeros that a spreadsheet would drop."""
    stem, suffix = posixpath.splitext(name)
    stem = stem if suffix in IMAGES or suffix in UNREADABLE or suffix == ".0" else name
    return (stem.lstrip("0") or "0") if stem.isdecimal() else stem


def _loops(parent: str, name: str) -> bool:
    """Whether it links to a folder that holds one of those on the way here."""
    if not (inner := Path(parent, name)).is_symlink():
        return False
    ways = Path(parent), *Path(os.path.abspath(parent)).parents  # noqa: PTH100
    return any(folder.resolve().is_relative_to(inner.resolve()) for folder in ways)
