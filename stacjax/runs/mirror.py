"""A run folder in a bucket, such as gs://, worked on through a local copy.

NetCDF files and atomic renames need a real disk. fsspec moves the files, but its `rsync` cannot
choose them: it goes by their sizes, and would remove the lease.
"""

import secrets
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec

from stacjax.errors import InputError, extra

LOCK = ".lock"
BEAT_SECONDS = 5.0
_SILENT_BEATS = 4


class Mirror:
    """`local` is a temporary folder. `pull` fills it, and `push` sends back what has changed."""

    def __init__(self, url: str) -> None:
        self.url, self.local = url, Path(tempfile.mkdtemp(prefix="stacjax-"))
        weakref.finalize(self, shutil.rmtree, self.local, ignore_errors=True)
        with extra("gcs"), self._reaching():
            self._store, root = fsspec.url_to_fs(url, use_listings_cache=False)
        self._root = root.rstrip("/")
        self._sent: dict[str, tuple[int, int]] = {}
        self._lost = False

    def pull(self, mark: str) -> None:
        """Copy the folder, unless it has files but none named `mark`."""
        with self._reaching():
            found = self._store.find(self._root)
            names = [name.removeprefix(self._root).lstrip("/") for name in found]
            names = [n for n in names if n and not n.startswith(".") and not n.endswith("/")]
            if names and mark not in names:
                raise InputError(f"{self.url} exists and is not a run folder: it has no {mark}.")
            names = [name for name in names if ".." not in Path(name).parts]
            if names:
                self._store.get(self._remotely(names), self._locally(names))
        self._sent = self._files()

    def push(self) -> None:
        """Uploads come before removals, so that the bucket always has a whole checkpoint."""
        if self._lost:
            raise InputError(f"Another run has taken {self.url} over.")
        files = self._files()
        with self._reaching():
            if changed := [name for name, state in files.items() if self._sent.get(name) != state]:
                self._store.put(self._locally(changed), self._remotely(changed))
            if gone := list(self._sent.keys() - files.keys()):
                self._store.rm(self._remotely(gone))
        self._sent = files

    @contextmanager
    def leased(self) -> Iterator[None]:
        """A bucket has no locks, so the holder keeps rewriting a file, which lapses if it stops.

        Raises `BlockingIOError` if another run holds it.
        """
        path, name, done = f"{self._root}/{LOCK}", secrets.token_hex(8), threading.Event()

        def read() -> bytes | None:
            return self._store.cat_file(path) if self._store.exists(path) else None

        def renew(mode: str = "overwrite") -> None:
            self._store.pipe_file(path, f"{name} {time.time()}".encode(), mode=mode)

        def keep() -> None:
            while not self._lost and not done.wait(BEAT_SECONDS):
                with suppress(Exception):  # The next beat tries again, and `push` reports faults.
                    self._lost = not (read() or b"").startswith(name.encode())
                    if not self._lost:
                        renew()

        with self._reaching():
            if (before := read()) is not None:
                for _ in range(_SILENT_BEATS):
                    time.sleep(BEAT_SECONDS)
                    if read() not in (before, None):
                        raise BlockingIOError
                with suppress(FileNotFoundError):
                    self._store.rm_file(path)
            try:
                renew("create")
            except FileExistsError as error:
                raise BlockingIOError from error
        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()
            if not self._lost:
                with suppress(Exception):  # It lapses by itself.
                    self._store.rm_file(path)

    def _remotely(self, names: list[str]) -> list[str]:
        return [f"{self._root}/{name}" for name in names]

    def _locally(self, names: list[str]) -> list[str]:
        return [str(self.local / name) for name in names]

    def _files(self) -> dict[str, tuple[int, int]]:
        """The time and size of each local file, but for the hidden ones."""
        stats = {path: path.stat() for path in self.local.rglob("[!.]*") if path.is_file()}
        return {
            path.relative_to(self.local).as_posix(): (stat.st_mtime_ns, stat.st_size)
            for path, stat in stats.items()
        }

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (InputError, ImportError, BlockingIOError):
            raise
        except Exception as error:  # Each store has errors of its own.
            raise InputError(f"Cannot use {self.url}: {error}") from error
