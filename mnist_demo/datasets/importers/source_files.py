"""A file, directory or zip as a flat list of readable files. Nothing is extracted to disk."""

import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, NamedTuple, cast
from zipfile import BadZipFile, ZipFile

from mnist_demo.datasets.importers import limits
from mnist_demo.errors import UserError

SYSTEM_FILE_NAMES = ("__macosx", "thumbs.db", "desktop.ini", "icon\r")
GZIP_MAGIC = b"\x1f\x8b"
ZIP_ENCRYPTED_FLAG = 0x1
HEAD_SIZE_BYTES = 4096
# The magic bytes of downloads that cannot be imported, regardless of their suffix.
UNREADABLE_SIGNATURES = {
    (b"version https://git-lfs",): "a Git LFS pointer, not the data: fetch it with 'git lfs pull'",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "a web page: download the raw file",
    (b"\x1f\x9d",): "compressed with Unix compress (.Z): extract it with 'gzip -d' or 7-Zip",
    (b"BZh91AY", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!", b"\x28\xb5\x2f\xfd"): (
        "compressed in a format other than gzip or zip: extract it first"
    ),
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "a Python pickle, which could execute code: save its arrays as .npz"
    ),
    (b"PAR1", b"MATLAB 5.0", b"MATLAB 7.3", b"\x89HDF"): (
        "a Parquet, MATLAB or HDF5 file: save its arrays as .npz"
    ),
}


class SourceFile(NamedTuple):
    """A file on disk or a member of a zip."""

    path: PurePosixPath  # relative to the source, so that no message reveals a server directory
    size: int
    open_raw: Callable[[], IO[bytes]]

    @classmethod
    def from_path(cls, path: Path, relative_directory: PurePosixPath | None = None) -> SourceFile:
        """Wrap the file at `path`, which is in `relative_directory` of the source."""
        relative_path = PurePosixPath(relative_directory or "", path.name)
        if not path.is_file():
            raise UserError(f"There is no file named {relative_path}.")
        return cls(relative_path, path.stat().st_size, lambda: path.open("rb"))

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        """The lowercase suffix, ignoring ".gz": ".csv" for "a.CSV.gz"."""
        return PurePosixPath(self.path.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the file for binary reading, and decompress it if it is gzipped."""
        _check_size(self.size, self.name)
        with _translate_read_errors(self.name), self.open_raw() as raw_stream:
            # Test the content, since browsers may decompress a download and keep its ".gz".
            is_gzip = raw_stream.read(2) == GZIP_MAGIC
            raw_stream.seek(0)
            stream = cast(BinaryIO, gzip.GzipFile(fileobj=raw_stream) if is_gzip else raw_stream)
            _check_signature(stream, self.name)
            yield stream

    def read_head(self) -> bytes:
        """Return the first bytes, for format detection; none if the file is unreadable."""
        with suppress(UserError), self.open() as stream:  # the pipeline reports it if it matters
            return stream.read(HEAD_SIZE_BYTES)
        return b""

    def iterate_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the line number and text of each UTF-8 line."""
        with self.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text_stream:
            file_name, character_count = self.name, 0
            read_line = partial(text_stream.readline, limits.MAX_LINE_LENGTH)
            for line_number, line in enumerate(iter(read_line, ""), 1):
                if len(line) == limits.MAX_LINE_LENGTH:
                    raise UserError(
                        f"Line {line_number:,} of {file_name} exceeds the limit of "
                        f"{limits.MAX_LINE_LENGTH:,} characters."
                    )
                character_count += len(line)
                _check_size(character_count, file_name)
                yield line_number, line


class FileCollector(ExitStack):
    """A context manager that lists the files under paths, and keeps zips open until it exits."""

    def __init__(self) -> None:
        super().__init__()
        self.files: list[SourceFile] = []
        self.ignored_files: list[str] = []
        self.empty_directories: list[str] = []

    def add_path(self, path: Path) -> None:
        """Collect a file, the members of a zip, or a directory tree."""
        if path.is_dir():
            self._add_directory(path, PurePosixPath(), visited_directories=set())
        elif path.suffix.lower() == ".zip":
            self._add_members(self.open_zip(SourceFile.from_path(path), PurePosixPath()))
        else:
            self.files.append(SourceFile.from_path(path))

    def open_zip(self, file: SourceFile, path_prefix: PurePosixPath) -> list[SourceFile]:
        """Validate a zip and return its members, with `path_prefix` prepended to their paths."""
        with _translate_read_errors(file.name):
            raw_stream = self.enter_context(file.open_raw())
            _check_signature(raw_stream, file.name)
            try:
                archive = self.enter_context(ZipFile(raw_stream, metadata_encoding="utf-8"))
            except UnicodeDecodeError as error:
                raise UserError(
                    f"The file names in {file.name} are not UTF-8: "
                    "extract it and import the directory."
                ) from error
        entries = archive.infolist()
        _check_file_count(len(entries))
        _check_size(sum(entry.file_size for entry in entries), file.name)
        members, directories = [], set()
        for entry in entries:
            entry_name = entry.filename.replace("\\", "/")  # PowerShell writes backslashes
            if entry_name.startswith("/") or ".." in entry_name.split("/"):
                raise UserError(
                    f"{file.name} contains {entry_name[:80]!r}, a path outside the archive."
                )
            if entry.flag_bits & ZIP_ENCRYPTED_FLAG:
                raise UserError(f"{file.name} is password-protected.")
            if entry_name.endswith("/"):
                directories.add(path_prefix / entry_name)
            else:
                open_entry = partial(archive.open, entry)
                members.append(SourceFile(path_prefix / entry_name, entry.file_size, open_entry))
        parents = {path.parent for path in (*directories, *(member.path for member in members))}
        self.empty_directories += sorted(
            str(directory) for directory in directories - parents if not _is_ignored(directory)
        )
        return members

    def _add_directory(
        self, directory: Path, relative_directory: PurePosixPath, visited_directories: set[Path]
    ) -> None:
        if directory.resolve() in visited_directories:
            raise UserError(
                f"The directory {relative_directory} is a link to one that was already read."
            )
        visited_directories.add(directory.resolve())
        with _translate_read_errors(directory.name):
            paths = list(directory.iterdir())
        _check_file_count(len(self.files) + len(paths) + len(visited_directories))
        if not paths and relative_directory.parts:
            self.empty_directories.append(str(relative_directory))
        for path in paths:
            if _is_ignored(PurePosixPath(path.name)):
                self.ignored_files.append(str(relative_directory / path.name))
            elif path.is_dir():
                self._add_directory(path, relative_directory / path.name, visited_directories)
            elif path.suffix.lower() == ".zip":
                zip_file = SourceFile.from_path(path, relative_directory)
                self._add_members(self.open_zip(zip_file, relative_directory / path.stem))
            else:
                self.files.append(SourceFile.from_path(path, relative_directory))

    def _add_members(self, members: list[SourceFile]) -> None:
        self.ignored_files += [member.name for member in members if _is_ignored(member.path)]
        self.files += [member for member in members if not _is_ignored(member.path)]
        _check_file_count(len(self.files))


def _is_ignored(path: PurePosixPath) -> bool:
    """Return whether `path` is, or is inside, a hidden or system file or directory."""
    return any(name.startswith(".") or name.lower() in SYSTEM_FILE_NAMES for name in path.parts)


def _check_signature(stream: IO[bytes], file_name: str) -> None:
    head = stream.read(512)
    stream.seek(0)
    for signatures, description in UNREADABLE_SIGNATURES.items():
        if head.lstrip().startswith(signatures):
            raise UserError(f"{file_name} is {description}.")
    if head[257:262] == b"ustar":
        raise UserError(f"{file_name} is a tar archive: extract it first.")


def _check_file_count(file_count: int) -> None:
    if file_count > limits.MAX_FILE_COUNT:
        raise UserError(
            f"The source exceeds the limit of {limits.MAX_FILE_COUNT:,} files; "
            f"got at least {file_count:,}."
        )


def _check_size(size_bytes: int, file_name: str) -> None:
    if size_bytes > limits.MAX_SIZE_GIGABYTES * 10**9:
        raise UserError(
            f"{file_name} exceeds the limit of {limits.MAX_SIZE_GIGABYTES} GB; "
            f"got at least {size_bytes:,} bytes."
        )


@contextmanager
def _translate_read_errors(file_name: str) -> Iterator[None]:
    """Convert decoding, decompression and I/O errors to a `UserError` that names the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise UserError(f"{file_name} is not UTF-8 text: save it again as UTF-8.") from error
    except NotImplementedError as error:
        raise UserError(
            f"{file_name} uses an unsupported zip feature: extract it first."
        ) from error
    except (OSError, EOFError, BadZipFile, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or "it is corrupt or truncated"
        raise UserError(f"{file_name} could not be read: {reason}.") from error
