"""Decode text files, however they were saved."""

import codecs
import io
from collections.abc import Iterator
from typing import cast

from seqenvs.errors import FileFormatError, notify
from seqenvs.files.opening import FilePath, byte_chunks

MAX_TEXT_BYTES = 1 << 28
"""Of a file that is held whole."""
MAX_STREAM_BYTES = 1 << 31
"""Of one that is read line by line."""
MAX_LINE_CHARACTERS = 1 << 20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or export the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document. Export the sheet as CSV",
    b"BZh91AY": "bzip2 data. Unpack it, or compress it with gzip",
    b"\xfd7zXZ": "xz data. Unpack it, or compress it with gzip",
    b"%PDF-": "a PDF document. Export the data as CSV",
}


def read_text(path: FilePath, *, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return a file's text, with "\\n" for every line end.

    The file may be gzipped, and `max_bytes` bounds its unpacked size. A byte-order mark selects
    UTF-8, UTF-16 or UTF-32. Without one, what is not UTF-8 is read as Windows-1252, with an
    `InputWarning`.
    """
    return "".join(_text_chunks(path, max_bytes))


def read_lines(
    path: FilePath, *, max_bytes: int = MAX_STREAM_BYTES, max_line: int = MAX_LINE_CHARACTERS
) -> Iterator[str]:
    """Yield the lines of `read_text(path)`, without their ends, in bounded memory."""
    unfinished, length, count = [], 0, 0
    for chunk in _text_chunks(path, max_bytes):
        first, *lines = chunk.split("\n")
        unfinished.append(first)
        length += len(first)
        if length > max_line:
            cause = f"the line has over {max_line:,} characters. Break it up."
            raise FileFormatError(path, count + 1, cause)
        if lines:
            yield "".join(unfinished)
            unfinished, count = [lines[-1]], count + len(lines)
            length = len(lines.pop())
            yield from lines
    if length:
        yield "".join(unfinished)


def ends_mid_line(path: FilePath) -> bool:
    """Tell whether a text file stops with no line end or space, as a truncated one may."""
    tail = b""
    for chunk in byte_chunks(path, MAX_STREAM_BYTES):
        tail = (tail + chunk)[-4:]
    return not tail.rstrip(b"\0")[-1:].isspace()


def _marked_encoding(path: FilePath, head: bytes) -> str | None:
    """Return the encoding that a file's first bytes state, or refuse one that is no text."""
    for magic, kind in _BINARY_FORMATS.items():
        if head.startswith(magic):
            raise FileFormatError(path, None, f"this is not text but {kind}.")
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)


def _unmarked_encoding(path: FilePath, max_bytes: int) -> str:
    """Scan the whole file, as the one byte that rules out UTF-8 may be its last."""
    utf8 = codecs.getincrementaldecoder("utf-8")()
    for chunk in byte_chunks(path, max_bytes):
        if b"\0" in chunk:
            break  # Decoding stops here too, and names the line.
        try:
            utf8.decode(chunk, final=not chunk)
        except UnicodeDecodeError:
            notify(path, None, "not UTF-8, so read as Windows-1252. Save it as UTF-8 to be sure.")
            return "windows-1252"
    return "utf-8"


def _text_chunks(path: FilePath, max_bytes: int) -> Iterator[str]:
    newlines, line = io.IncrementalNewlineDecoder(None, translate=True), 1
    encoding = decoder = None
    for index, chunk in enumerate(byte_chunks(path, max_bytes)):
        if index == 0:
            encoding = _marked_encoding(path, chunk)
        if encoding is None and not chunk.isascii():  # Until now, either reading was the same.
            encoding = _unmarked_encoding(path, max_bytes)
        if encoding and decoder is None:
            # Bytes that do not decode become NUL, so that one search finds either fault's line.
            decoder = codecs.getincrementaldecoder(encoding)("seqenvs.nul")
        text = decoder.decode(chunk, final=not chunk) if decoder else chunk.decode()
        text = newlines.decode(text, final=not chunk)
        if "\0" in text:
            raise FileFormatError(
                path,
                line + text.count("\n", 0, text.index("\0")),
                f"this is binary or damaged data, not {(encoding or 'utf-8').upper()} text. "
                "Save the file as plain text in UTF-8.",
            )
        line += text.count("\n")
        # Files that were joined end to end have marks in the middle.
        yield text.replace("\ufeff", "")


codecs.register_error("seqenvs.nul", lambda error: ("\0", cast(UnicodeDecodeError, error).end))
