"""Downloads the public models and inputs that are missing. oracle/manifest.tsv lists them."""

import argparse
import hashlib
import http.client
import sys
import tempfile
import urllib.request
from collections.abc import Iterable
from pathlib import Path

from oracle import data

TIMEOUT_SECONDS = 300


class DownloadError(Exception):
    pass


def download(file: data.PublicFile, path: Path) -> None:
    """The file appears whole and with the listed hash, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        partial = Path(folder) / path.name
        with (
            urllib.request.urlopen(file.url, timeout=TIMEOUT_SECONDS) as response,
            partial.open("wb") as output,
        ):
            while chunk := response.read(1 << 20):
                digest.update(chunk)
                output.write(chunk)
        if digest.hexdigest() != file.sha256:
            raise DownloadError(f"its SHA-256 is {digest.hexdigest()}, not {file.sha256}")
        partial.replace(path)


def download_missing(files: Iterable[data.PublicFile], folder: Path) -> None:
    """Tries every file, and then exits with a list of those that failed, if there are any."""
    failures = []
    for file in files:
        if (folder / file.name).exists():
            continue
        print(f"Downloading {file.name} ({file.licence})", file=sys.stderr)
        try:
            download(file, folder / file.name)
        except (OSError, http.client.HTTPException, DownloadError) as error:
            failures.append(f"cannot get {file.name} from {file.url}: {error}")
    if failures:
        raise SystemExit("\n".join(failures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, default=data.MANIFEST)
    parser.add_argument("--folder", type=Path, default=data.FOLDER)
    options = parser.parse_args()
    # The large files from the model hub are downloaded by the recipes that need them.
    files = [f for f in data.public_files(options.manifest) if not f.name.startswith(data.HUB)]
    download_missing(files, options.folder)
    print(f"All {len(files)} files are in {options.folder}")


if __name__ == "__main__":
    main()
