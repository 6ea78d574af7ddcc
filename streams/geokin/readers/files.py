"""Finding the files behind the paths that a user names, and reading their bytes."""

import codecs
import gzip
import os
import re
import sys
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from geokin.readers.progress import Advance, unwatched
from geokin.stages.decode_record import Fault
from geokin_schemas.errors import GeokinError
from geokin_schemas.outputs import Reason, Rejected

Paths = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]

STDIN = "-"
CHUNK_BYTES = 8 << 20
HEAD_BYTES = 1 << 16  # enough of a file to tell its format
MAX_LINE_BYTES = 64 << 20
LINE_BITS = 36

DELIMITED = {".csv", ".tsv", ".tab"}
JSON_LINES = {".jsonl", ".ndjson", ".geojsonl"}
JSON = {".json", ".geojson", *JSON_LINES}
PARQUET = {".parquet", ".geoparquet", ".pq"}
KNOWN = {".plt", ".gpx", ".txt", *DELIMITED, *JSON, *PARQUET}

_LONE_RETURN = re.compile(rb"\r(?!\n)")
_NOT_DATA = re.compile(r"\.|__MACOSX$|_SUCCESS$|_(common_)?metadata$|(readme|licen[cs]e|labels)(\.txt|\.md)?$", re.I)
_PARTITION = re.compile(r"(user|uid|person|participant|subject|device)_?(id|name)?=(?P<user>.+)", re.I)
# Names that an app gives to everybody's export.
_IMPERSONAL = re.compile(r"records|timeline|location.?history|tracks?|data|fixes|gps|\d{4}-?\d\d-?\d\d.*", re.I)


class NothingToRead(GeokinError):
    """A file holds none of what was asked for. It is an error, unless the file is one of several in a folder."""


class EmptyFile(NothingToRead):
    """A file holds nothing but white space."""


@dataclass(slots=True, eq=False)
class File:
    """One input file. `root` is the path that the user named, and `user` owns the rows that name nobody."""

    path: str
    root: str
    suffix: str = ""
    user: str = ""
    size: int = 0
    unit: str = ":"  # what stands between the path and a row's number
    rows: int = 0  # how many it has given
    mixed: bool = False  # it holds both fixes and visits, so it may lack either
    live: bool = False  # its lines are wanted as they come
    number: int = 0  # among the files of one reading
    advance: Advance = unwatched

    @property
    def key(self) -> str:
        return os.path.abspath(self.path)

    @property
    def is_foreign(self) -> bool:
        """Whether it merely lies in a folder that was named, and is of no type that is read."""
        return self.path != self.root and self.suffix not in KNOWN

    def origin(self, line: int) -> int:
        """The file and a line as one number."""
        return (self.number << LINE_BITS) + line

    def source(self, line: int) -> str:
        return f"{_printable(self.path)}{self.unit}{line}"

    def reject(self, line: int, reason: Reason, detail: str, text: str | bytes, user: str | None = None) -> Rejected:
        return Fault(reason, detail, user).rejected(text.encode() if isinstance(text, str) else text, self.source(line))

    def chunks(self, size: int = 0) -> Generator[bytes, None, None]:
        """The file's bytes, unzipped and without a byte-order mark."""
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer if self.path == STDIN else stack.enter_context(open(self.path, "rb"))
            zipped = raw.peek(2)[:2] == b"\x1f\x8b" if hasattr(raw, "peek") else False
            read = gzip.GzipFile(fileobj=raw).read if zipped else raw.read1 if self.live else raw.read
            size = size or CHUNK_BYTES
            if self.size and not zipped:  # asking for more would allocate it, for each of many small files
                size = min(size, self.size)
            mark, done = codecs.BOM_UTF8, 0
            try:
                while chunk := read(size):
                    if self.size and self.suffix not in PARQUET:  # whose reader counts rows
                        self.advance(raw.tell() - done)
                        done = raw.tell()
                    yield chunk.removeprefix(mark)
                    mark = b""
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise GeokinError(f"{self.path} is a damaged or incomplete gzip file") from None

    def whole_lines(self, chunks: Iterable[bytes], keep_crlf: bool = False) -> Iterator[bytes]:
        """The same bytes in pieces that end where a line does, with every line end as a line feed.

        `keep_crlf` saves a reader that takes Windows' line ends the time to change them.
        """
        rest = b""
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                piece = b"".join([rest, memoryview(chunk)[:end]]) if rest else chunk[:end]
                yield piece if keep_crlf and piece.endswith(b"\r\n") else _line_feeds(piece)
                rest = b""
            rest += chunk[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise GeokinError(f"{self.path} has a line of more than {MAX_LINE_BYTES >> 20} MB")
        if rest:
            yield _line_feeds(rest + b"\n")

    def text(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise GeokinError(f"{self.path} is not UTF-8 text; save it as UTF-8") from None


def _line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return _LONE_RETURN.sub(b"\n", data).replace(b"\r", b"")  # far quicker than replacing the pair


def find_files(paths: Paths, user: str = "{file}") -> list[File]:
    """The files at and under `paths`: in the order given, and sorted within a folder. `user` is `input.user`."""
    files: dict[str, File] = {}
    for root in [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]:
        if root == STDIN:
            files[root] = File(root, root, user=_fill(user, "stdin", ""))
            continue
        if not os.path.exists(root):
            raise GeokinError(f"{root} does not exist")
        found = list(_walk(root, set())) if os.path.isdir(root) else [root]
        if not found:
            raise GeokinError(f"the folder {root} holds no files")
        for path in found:
            absolute = os.path.abspath(path)
            suffix, owner = _suffix_and_user(absolute, user)
            files.setdefault(absolute, File(path, root, suffix, owner, os.path.getsize(path)))
    if user == "{file}":
        _tell_namesakes_apart(files)
    return list(files.values())


def _walk(folder: str, seen: set[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in seen:  # a link leads back
        return
    seen.add(real)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not _NOT_DATA.match(entry.name):
            yield from _walk(entry.path, seen) if entry.is_dir() else [entry.path]


def _suffix_and_user(path: str, template: str) -> tuple[str, str]:
    *folders, name = path.split(os.sep)
    stem, suffix = os.path.splitext(name[:-3] if name.lower().endswith(".gz") else name)
    if folders[-1].lower() == "trajectory":  # GeoLife's layout
        stem = folders[-1] = folders[-2]
    elif "=" in path and (partition := next(filter(None, map(_PARTITION.fullmatch, reversed(folders))), None)):
        stem = unquote(partition["user"])
    return suffix.lower(), _fill(template, stem, folders[-1])


def _fill(template: str, stem: str, folder: str) -> str:
    name = template.replace("{file}", stem).replace("{folder}", folder)
    return unicodedata.normalize("NFC", _printable(name))


def _printable(path: str) -> str:
    """A name that is not UTF-8, or is read under an ASCII locale, holds surrogates that no output can take."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


def _tell_namesakes_apart(files: dict[str, File]) -> None:
    """`ann/Records.json` and `bo/Records.json` are two people, whereas `2023/ann.csv` and `2024/ann.csv` are one."""
    namesakes = defaultdict(list)
    for path, file in files.items():
        if file.suffix != ".plt" and _IMPERSONAL.fullmatch(file.user):
            namesakes[file.user].append(path)
    for name, paths in namesakes.items():
        if len(folders := {os.path.dirname(path) for path in paths}) > 1:
            common = os.path.commonpath(list(folders))
            for path in paths:
                files[path].user = os.path.relpath(os.path.join(os.path.dirname(path), name), common)
