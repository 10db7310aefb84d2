"""Checked downloads into a per-user cache, where every project and queued run finds them."""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import requests
from filelock import FileLock

from cdro.core.errors import CdroError
from cdro.storage.cache import cache_folder

BY_HAND = "or fetch the data yourself and set data.root to its folder."


def download(url: str, checksum: str) -> Path:
    """The cached copy of `url`. `checksum` is `algorithm:hex`. A cut download is resumed."""
    import pooch

    path = cache_folder() / "downloads" / checksum.split(":")[1][:16] / url.rsplit("/", 1)[1]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")

    def resume(url: str, target: str, _: object) -> None:
        with partial.open("ab") as file:
            headers = {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
            pooch.HTTPDownloader(True, 2**16, headers=headers)(url, file, None)
        partial.replace(target)

    try:
        with FileLock(f"{path}.lock"):
            return Path(pooch.retrieve(url, checksum, path.name, path.parent, downloader=resume))
    except requests.RequestException as error:
        if isinstance(error, requests.HTTPError):  # which may be a refusal of the range
            partial.unlink()
        advice = f"Run again to resume, {BY_HAND}"
        raise CdroError(f"Could not download {url}: {error}", advice) from error
    except ValueError as error:
        cause = f"{url} gave a file with the wrong checksum: cut short, changed or a sign-in page."
        raise CdroError(cause, f"It was not kept. Run again, {BY_HAND}") from error


def unpack(archive: Path) -> Path:
    """A folder beside a tar file with its contents, none of which may point outside it."""
    folder = archive.with_name("unpacked")
    with FileLock(f"{archive}.lock"):
        if not folder.exists():
            with TemporaryDirectory(dir=archive.parent) as scratch, tarfile.open(archive) as tar:
                try:
                    tar.extractall(Path(scratch, "unpacked"), filter="data")
                except tarfile.TarError as error:
                    raise CdroError(f"{archive} cannot be unpacked safely: {error}") from error
                Path(scratch, "unpacked").rename(folder)
    return folder
