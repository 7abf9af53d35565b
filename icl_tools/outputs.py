"""The rule for all that a command writes: it replaces only files that `icl` wrote, and that nobody has changed since.

    outputs = Outputs(out, "check", ["report.html", "figures/report-*"], inputs=[file])  # refuses before the work
    with outputs.writing() as scratch:                     # an empty folder, laid out as `out` will be
        (scratch / "report.html").write_text(long_work())  # on an error, `out` stays as it was
    print(outputs.path("report.html"))                     # where the file went

For a single file, such as `--out marks.csv`, use `Outputs(out.parent, f"grade {out.name}", [glob.escape(out.name)])`.

When the block ends, the files move into `out`, and those that the same command wrote last time but not this time are
removed. Other files are left alone. If one has appeared or changed under a result's name during the work, it is kept,
the result goes beside it as `report.new.html`, and a note says so.

Each command lists its files, with their digests, in `out/.icl-outputs/`. So several can share a folder.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from icl.common.errors import IclError, warn
from icl.common.files import replacing

RECORDS = ".icl-outputs"
Record = set[tuple[str, str]]  # each file's path within the folder, and its digest


def _digest(path: Path) -> str:
    """Empty for a link or a folder, which no command writes."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read(record: Path) -> Record:
    """A missing or damaged record vouches for no file."""
    try:
        return {(str(name), str(digest)) for name, digest in json.loads(record.read_bytes())}
    except (OSError, ValueError, TypeError):
        return set()


class Outputs:
    """The files of one command in one folder.

    Args:
        folder: Where the results go. It is made when the work starts.
        command: A name such as "run main_result". A later run under the same name supersedes this one's files.
        expected: Glob patterns, within `folder`, for the files that the command will write. They only serve to refuse
            early: a file that is not listed is still written, and still replaces nothing of the user's.
        inputs: Files that the command reads. They are never replaced or removed, even if `icl` wrote them.
    """

    def __init__(self, folder: Path, command: str, expected: Iterable[str], inputs: Iterable[Path | None] = ()) -> None:
        self._folder = folder
        self._record = folder / RECORDS / f"{quote(command, safe='')}.json"
        self._inputs = [path for path in inputs if path and os.path.isfile(path)]
        self._renamed: dict[str, str] = {}
        # Read now: what another command writes during the work is not this one's to replace.
        self._written = {entry for record in self._record.parent.glob("*.json") for entry in _read(record)}
        self._earlier = _read(self._record)
        self._refuse_if_in_the_way(list(expected))

    def path(self, name: str) -> Path:
        """Where the file that was written as `name` is now."""
        return self._folder / self._renamed.get(name, name)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A folder to write into. If the block ends without an error, its files become the command's outputs."""
        self._folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=self._folder, prefix=".icl-writing-"))
        try:
            yield scratch
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        try:
            self._deliver(scratch)
        except OSError as error:
            raise IclError(
                f"Cannot write {error.filename or self._folder} ({error.strerror}). "
                f"The results that are not yet in {self._folder} are in {scratch}: move them by hand."
            ) from error
        shutil.rmtree(scratch)

    def _is_input(self, name: str) -> bool:
        path = self._folder / name
        return path.is_file() and any(given.exists() and path.samefile(given) for given in self._inputs)

    def _may_replace(self, name: str, written: Record) -> bool:
        path = self._folder / name
        if not os.path.lexists(path):
            return True
        return (name, _digest(path)) in written and not self._is_input(name)

    def _refuse_if_in_the_way(self, expected: list[str]) -> None:
        for parent in sorted({parent for pattern in expected for parent in (self._folder / pattern).parents}):
            if parent.is_file():
                raise IclError(f"{parent} is a file, where a folder is needed. Move it, or choose another --out.")
        names = {path.relative_to(self._folder).as_posix() for part in expected for path in self._folder.glob(part)}
        names |= {name for name, _ in self._earlier}
        written = self._written
        blocked = sorted(name for name in names if not self._may_replace(name, written))
        if not blocked:
            return
        if inputs := [name for name in blocked if self._is_input(name)]:
            raise IclError(f"{self._folder / inputs[0]} is an input, and would be overwritten. Choose another --out.")
        was_ours = any(name == blocked[0] for name, _ in written)
        cause = "it has been changed since icl wrote it" if was_ours else "icl has no record of writing it"
        message = f"{self._folder / blocked[0]} would be overwritten, and {cause}."
        if len(blocked) == 1:
            raise IclError(f"{message} Move or delete it, or choose another --out.")
        others = ", ".join(blocked[1:])
        if len(blocked) > 12:
            places = sorted({str(self._folder.joinpath(*Path(name).parent.parts[:1])) for name in blocked})
            others = f"{len(blocked) - 1} more files under {' and '.join(places)}"
        raise IclError(f"{message} Also in the way: {others}. Move or delete them, or choose another --out.")

    def _free_name(self, name: str, written: Record) -> str:
        """`marks.csv` if it may be replaced, and otherwise `marks.new.csv`, `marks.new.new.csv`, and so on."""
        while not self._may_replace(name, written):
            stem, suffix = os.path.splitext(name)
            name = f"{stem}.new{suffix}"
        return name

    def _save_record(self, record: Record) -> None:
        with replacing(self._record) as file:
            file.write(json.dumps(sorted(record)).encode())

    def _deliver(self, scratch: Path) -> None:
        files = (path for path in scratch.rglob("*") if path.is_file())
        made = {(path.relative_to(scratch).as_posix(), _digest(path)) for path in files}
        earlier = self._earlier
        written = self._written | made  # nothing is lost where a file equals its replacement
        self._save_record(earlier | made)  # first, so that a command killed half way still knows its files

        delivered = set()
        for name, digest in sorted(made):
            place = self._free_name(name, written)
            (self._folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(scratch / name, self._folder / place)
            delivered.add((place, digest))
            if place != name:
                self._renamed[name] = place
                warn(f"{self._folder / name} is not this command's, so it was kept. The result is {self.path(name)}.")

        for name in {name for name, _ in earlier} - {name for name, _ in delivered}:
            if self._may_replace(name, earlier):
                self._remove(name)
        self._save_record(delivered)

    def _remove(self, name: str) -> None:
        """The file, and the folders that this leaves empty."""
        (self._folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self._folder / parent).rmdir()
