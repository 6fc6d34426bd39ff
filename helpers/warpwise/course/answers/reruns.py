"""Tells what a learner asks for now from what is only left over in a notebook.

Run All sends a kernel the same requests as a learner does. So a request acts only the first time
that the answers folder sees it. To make it again, the learner adds a code that works once.

answers/.history/NAME/requests/DIGEST     a request that has been seen
answers/.history/NAME/requests/complete   every request since the history began is listed here
answers/.history/NAME/requests/code       the code that is good now
"""

import hashlib
import secrets
import sys
from pathlib import Path

from warpwise.files import write_atomically


class Requests:
    """One exercise's. A request is a few words, such as "reset" or "restore 2"."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._complete, self._code = folder / "complete", folder / "code"

    def begin(self) -> None:
        """Call this when the history begins, so that no request can have come before."""
        write_atomically(self._complete, "")

    def is_new(self, request: str) -> bool:
        """True once for each request."""
        path = self._path(request)
        if path.exists():
            return False
        write_atomically(path, request)
        return True

    def admit(self, request: str, confirm: str | None) -> bool:
        """Whether to act on a request that would replace the saved answer."""
        if confirm is None:
            admitted = self.is_new(request) and self._has_seen_all()
        else:
            admitted = self._code.exists() and confirm == self.code()
        if admitted:
            self.expire_code()
        return admitted

    def code_for(self, request: str) -> str | None:
        """What `admit` needs for this request, if anything."""
        return None if self._has_seen_all() and not self._path(request).exists() else self.code()

    def code(self) -> str:
        if not self._code.exists():
            write_atomically(self._code, secrets.token_hex(3))
        return self._code.read_text()

    def expire_code(self) -> None:
        self._code.unlink(missing_ok=True)

    def _has_seen_all(self) -> bool:
        # On Colab a notebook outlives the disk that the answers are on.
        return self._complete.exists() and "google.colab" not in sys.modules

    def _path(self, request: str) -> Path:
        return self._folder / hashlib.sha256(request.encode()).hexdigest()[:16]
