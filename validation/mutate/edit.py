"""One small change to a source text."""

import enum
from dataclasses import dataclass


class Mutation(enum.StrEnum):
    DROP_BARRIER = "drop a barrier"
    DROP_GUARD = "drop a guard"
    OFF_BY_ONE = "off by one"
    SWAP_AXES = "swap x and y"


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    replacement: str
    mutation: Mutation

    def apply(self, text: str) -> str:
        return text[: self.start] + self.replacement + text[self.end :]
