"""Reading source files as editors save them, and writing files whole or not at all."""

import os
import uuid
from pathlib import Path


def read_source(path: Path) -> str:
    """The file's text, without a byte order mark and with plain newlines."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, even if this process is killed midway."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
