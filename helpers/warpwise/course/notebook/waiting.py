"""Shows a cell that needs a missing answer as a note, not an error, so that Run All goes on."""

import symtable
from typing import Any

from IPython.display import display

from warpwise.course.notebook.stand_in import AnswerNeeded
from warpwise.show.verdict import card, paragraph


class WaitingCells:
    def __init__(self, shell: Any) -> None:
        self._waits_for: dict[str, str] = {}  # a name that a waiting cell defines -> the exercise
        shell.set_custom_exc((AnswerNeeded, NameError), self._show_note)
        shell.events.register("post_run_cell", self._let_run_all_go_on)
        self._shell = shell

    def _exercise_behind(self, error: BaseException | None) -> str | None:
        if isinstance(error, AnswerNeeded):
            return error.exercise_name
        return self._waits_for.get(error.name or "") if isinstance(error, NameError) else None

    def _show_note(self, shell: Any, *exception: Any, tb_offset: int | None = None) -> None:
        name = self._exercise_behind(exception[1])
        if name is None:
            self._shell.showtraceback(exception, tb_offset=tb_offset)
            return
        why = (
            "This edition has no solutions, and PyTorch cannot stand in for one here. "
            f"Once {name} passes, run the cells from there on again."
        )
        display(card("neutral", f"Waiting for your answer to {name}", [paragraph(why)]))

    def _let_run_all_go_on(self, result: Any) -> None:
        if name := self._exercise_behind(result.error_in_exec):
            result.error_in_exec = None
            code = self._shell.transform_cell(result.info.raw_cell)
            self._waits_for |= dict.fromkeys(_names_defined(code), name)


def _names_defined(code: str) -> list[str]:
    table = symtable.symtable(code, "cell", "exec")
    return [each.get_name() for each in table.get_symbols() if each.is_local()]
