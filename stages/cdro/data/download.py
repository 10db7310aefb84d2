"""Checked downloads into a per-user cache, where every project and queued run finds them."""

import hashlib
import tarfile
import tempfile
from pathlib import Path

import requests
from filelock import FileLock

from cdro.errors import CdroError
from cdro.folders import cache_folder
from cdro.progress import progress


def download(url: str, checksum: str) -> Path:
    """The cached copy of `url`. `checksum` is `algorithm:hex`. A cut download is resumed."""
    algorithm, expected = checksum.split(":")
    path = cache_folder() / "downloads" / expected[:16] / url.rsplit("/", 1)[1]
    partial = path.with_name(f"{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if path.exists():
            return path
        try:
            _append_the_rest(url, partial)
        except requests.RequestException as error:
            raise CdroError(
                f"Could not download {url}: {error}\n"
                "Run again to resume, or fetch the data yourself and set data.root to its folder."
            ) from error
        with partial.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).hexdigest()
        if found != expected:
            cause = _what_came(partial)
            partial.unlink()
            raise CdroError(
                f"{url} gave {cause}, so it was not kept.\n"
                "Run again, or fetch the data yourself and set data.root to its folder."
            )
        return partial.replace(path)


def unpack(archive: Path) -> Path:
    """A folder beside a tar file with its contents, none of which may point outside it."""
    folder = archive.with_name("unpacked")
    with FileLock(f"{archive}.lock"):
        if not folder.exists():
            with (
                tempfile.TemporaryDirectory(dir=archive.parent) as scratch,
                tarfile.open(archive) as tar,
            ):
                try:
                    tar.extractall(Path(scratch, "unpacked"), filter="data")
                except tarfile.TarError as error:
                    raise CdroError(f"{archive} cannot be unpacked safely: {error}") from error
                Path(scratch, "unpacked").rename(folder)
    return folder


def _append_the_rest(url: str, partial: Path) -> None:
    partial.touch()
    done = partial.stat().st_size
    headers = {"Range": f"bytes={done}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            return  # nothing is left to fetch
        response.raise_for_status()
        resumed = response.status_code == requests.codes.partial_content
        remaining = int(response.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if resumed else "wb") as file,
            progress(f"Downloading {partial.stem}", remaining, "B") as bar,
        ):
            for block in response.iter_content(1 << 16):
                bar.update(file.write(block))


def _what_came(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(256).lstrip()
    if not start:
        return "an empty file"
    if start.startswith(b"<"):
        return "a web page in place of the data (a sign-in or a quota, perhaps)"
    return "a file with the wrong checksum (cut short or changed)"
