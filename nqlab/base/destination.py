# SPDX-License-Identifier: GPL-2.0-or-later
"""Write among the user's files, and never replace or remove a file that nqlab did not write.

Each file that nqlab writes goes into a list, with its hash. A listed file is nqlab's for as long
as it has that hash. A file that is not listed is the user's, unless the command recognises it by
its content: earlier releases listed few files, and a copy of a directory may lack the list.

A command calls `check` before it starts any work. `write` checks again, because files may have
appeared meanwhile, and because the names of a guest's files are not known in advance.
"""

import fcntl
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nqlab.base.errors import HostError, InputError
from nqlab.base.hashing import sha256_of
from nqlab.base.paths import cache
from nqlab.base.publish import Content, publish
from nqlab.base.text import printable

LIST_FILE = ".written"

# How far into a file `begins_with` reads.
SIGNED_WITHIN = 4096

Recogniser = Callable[[Path], bool]
"""A function that returns whether nqlab wrote a regular file that is not listed."""

Hashes = dict[str, str]
"""A list: each file's hash by its name. A file that is being replaced has two hashes."""


class OccupiedError(InputError):
    """A file of the user's is where nqlab would write."""

    def __init__(self, path: Path, problem: str = "was not written by nqlab") -> None:
        self.cause = printable(f"{path} {problem}")
        super().__init__(
            f"{self.cause}, and will not be replaced; move it, or choose another place to write to"
        )


def begins_with(file: Path, pattern: str) -> bool:
    """Return whether the regular expression `pattern` matches at the start of `file`."""
    with file.open("rb") as content:
        return bool(re.match(pattern, content.read(SIGNED_WITHIN).decode(errors="replace")))


def remove(folder: Path, names: Collection[str]) -> None:
    """Remove the named files, and any subdirectories of `folder` that this leaves empty."""
    for name in names:
        with suppress(OSError):
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def _encoded(content: Content) -> bytes | Path:
    return content.encode() if isinstance(content, str) else content


def _hash(content: bytes | Path) -> str:
    if isinstance(content, Path):
        return sha256_of(content)
    return hashlib.sha256(content).hexdigest()


def _is_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _leaves(path: Path) -> list[Path]:
    """Return the files, links and empty directories at or below `path`."""
    if children := sorted(path.iterdir()) if _is_directory(path) else []:
        return [leaf for child in children for leaf in _leaves(child)]
    return [path] if os.path.lexists(path) else []


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


def _require_writable(path: Path) -> None:
    """Raise InputError unless a file could be created at `path`, with any missing directories."""
    try:
        tempfile.TemporaryFile(dir=_nearest_existing(path.parent)).close()
    except OSError as error:
        raise InputError(printable(f"cannot write {path}: {error.strerror}")) from None


class Destination:
    """An output directory, which has its own list in LIST_FILE. Names are relative to it."""

    def __init__(
        self, folder: Path, recognise: Recogniser = lambda _: False, unlisted: Collection[str] = ()
    ) -> None:
        """The files named in `unlisted` are left out of the list, and must be recognised."""
        self.folder, self.recognise, self.unlisted = folder, recognise, unlisted
        self.list_file = folder / LIST_FILE

    def _name(self, path: Path) -> str:
        """Return the name under which `path` is listed."""
        return str(path.relative_to(self.folder))

    def _read_list(self) -> Hashes:
        if not os.path.lexists(self.list_file):
            return {}
        with suppress(OSError, ValueError, AttributeError, TypeError):
            if self.list_file.is_file():
                hashes: Hashes = json.loads(self.list_file.read_bytes())
                if all(re.fullmatch("([0-9a-f]{64} ?)+", each) for each in hashes.values()):
                    return hashes
        raise OccupiedError(self.list_file, "is not a list of nqlab's files")

    def _write_list(self, hashes: Hashes) -> None:
        """Store the entries of `hashes` whose files exist."""
        if kept := {n: h for n, h in hashes.items() if os.path.lexists(self.folder / n)}:
            publish(self._list_as_file(kept))
        else:
            self.list_file.unlink(missing_ok=True)

    def _list_as_file(self, hashes: Hashes) -> dict[Path, Content]:
        return {self.list_file: json.dumps(hashes, indent=2, sort_keys=True) + "\n"}

    def _owns(self, path: Path, listed: Hashes) -> bool:
        """Return whether `path` is a file that nqlab wrote, with nothing of the user's in it."""
        with suppress(OSError):
            if path.is_file() and not path.is_symlink():
                if hashes := listed.get(self._name(path)):
                    # A crash of the host can leave a new file empty.
                    return not path.stat().st_size or sha256_of(path) in hashes.split()
                return self.recognise(path)
        return False

    def _require_owned(self, paths: Iterable[Path], listed: Hashes) -> None:
        for path in paths:
            if not self._owns(path, listed):
                if self._name(path) in listed:
                    raise OccupiedError(path, "has changed since nqlab wrote it")
                raise OccupiedError(path)

    def _in_the_way(self, path: Path, listed: Hashes) -> list[Path]:
        """Return the files that must go before a file can be written at `path`.

        They are a file where a directory is needed, or the contents of a directory at `path`.
        Raise InputError if one of them, or a file at `path`, is the user's.
        """
        above = _nearest_existing(path.parent)
        if not above.is_dir():
            if not (above.is_relative_to(self.folder) and self._owns(above, listed)):
                raise InputError(printable(f"cannot write {path}: {above} is not a directory"))
            return [above]
        self._require_owned(found := _leaves(path), listed)
        return [leaf for leaf in found if leaf != path]

    def _is_inside(self, name: str) -> bool:
        """Return whether `name` leads neither out of the directory nor through a symbolic link."""
        with suppress(OSError, ValueError, RuntimeError):
            file = self.folder.resolve() / name
            return not Path(name).is_absolute() and file.resolve() == file
        return False

    def listed(self) -> list[str]:
        """Return the names in the list."""
        return [name for name in self._read_list() if self._is_inside(name)]

    def changed(self, also: Hashes) -> list[str]:
        """Return the files, listed or in `also`, that have changed since nqlab wrote them."""
        listed = also | self._read_list()
        present = (n for n in listed if self._is_inside(n) and (self.folder / n).is_file())
        return [name for name in present if not self._owns(self.folder / name, listed)]

    def check(self, names: Iterable[str], trees: Iterable[str] = ()) -> None:
        """Raise InputError unless the files `names` can be written without loss. Change nothing.

        Each of `trees` will be a file, or a directory of files whose names are not known yet. An
        existing directory must then be empty, or be one that nqlab has filled before. The user
        may have added files to that.
        """
        listed, files = self._read_list(), [self.folder / name for name in names]
        for tree in (self.folder / name for name in trees):
            if not tree.is_dir():
                files.append(tree)
                continue
            found = [leaf for entry in sorted(tree.iterdir()) for leaf in _leaves(entry)]
            found = [leaf for leaf in found if not _is_directory(leaf)]
            self._require_owned([f for f in found if self._name(f) in listed] or found, listed)
        for file in files:
            self._in_the_way(file, listed)
        for file in {file.parent: file for file in files}.values():
            if _nearest_existing(file.parent).is_dir():
                _require_writable(file)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other writers away from the list, where the file system can lock a directory."""
        with ExitStack() as stack:
            with suppress(OSError):
                self.list_file.parent.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(self.list_file.parent, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield

    def write(self, files: Mapping[str, Content], stale: Iterable[str] = ()) -> None:
        """Write `files` in their order, then remove those of `stale` that nqlab wrote.

        Raise InputError, having changed nothing, if that would replace a file of the user's.
        """
        paths = {self.folder / name: _encoded(content) for name, content in files.items()}
        hashes = {self._name(path): _hash(content) for path, content in paths.items()}
        hashes = {name: hashes[name] for name in hashes if name not in self.unlisted}
        with self._locked():
            listed = self._read_list()
            in_the_way = {file for path in paths for file in self._in_the_way(path, listed)}
            old = [name for name in stale if name not in files and self._is_inside(name)]
            old = [name for name in old if self._owns(self.folder / name, listed)]

            for file in in_the_way:
                file.unlink()
            for folder in filter(_is_directory, paths):
                for emptied, _, _ in os.walk(folder, topdown=False):
                    Path(emptied).rmdir()

            # List both versions of a file first, in case nqlab is killed between two renames.
            present = (name for name in hashes if (self.folder / name).is_file())
            both = {name: f"{sha256_of(self.folder / name)} {hashes[name]}" for name in present}
            if paths:
                publish(self._list_as_file(listed | hashes | both) | paths)
            remove(self.folder, old)
            self._write_list(listed | hashes)

    def deliver(self, files: Mapping[str, Content], stale: Iterable[str] = ()) -> None:
        """Do as `write` does, for the files of a VM that has ended.

        If a file of the user's is in the way, save them all in a new directory and raise HostError.
        """
        try:
            self.write(files, stale)
        except InputError as error:
            paths = {(self.folder / name).absolute(): content for name, content in files.items()}
            top = os.path.commonpath([path.parent for path in paths])
            parent = next(each for each in (self.folder, *self.folder.parents) if each.is_dir())
            spare = parent / Path(tempfile.mkdtemp(prefix="nqlab-", dir=parent)).name
            publish({spare / path.relative_to(top): content for path, content in paths.items()})
            cause = error.cause if isinstance(error, OccupiedError) else error
            raise HostError(f"{cause}, so the new files are in {spare}") from None


class LooseFiles(Destination):
    """Files at paths that the user chose, which are their names.

    Their directories are the user's, so the list is in the cache. It is not essential: without it,
    fewer files count as nqlab's.
    """

    def __init__(self, recognise: Recogniser = lambda _: False) -> None:
        super().__init__(Path(), recognise)
        self.list_file = cache() / "written" / "files.json"

    def _name(self, path: Path) -> str:
        return str(path.parent.resolve() / path.name)

    def _read_list(self) -> Hashes:
        with suppress(OccupiedError):
            return super()._read_list()
        return {}

    def _write_list(self, hashes: Hashes) -> None:
        with suppress(OSError):
            super()._write_list(hashes)

    def _list_as_file(self, hashes: Hashes) -> dict[Path, Content]:
        return super()._list_as_file(hashes) if os.access(self.list_file.parent, os.W_OK) else {}
