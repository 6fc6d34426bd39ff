"""A kernel as two loops, over rows and columns, around steps on single elements."""

from typing import Literal, NamedTuple

import torch

from warpwise.fusion.graph import REDUCTIONS, Node, Shape
from warpwise.fusion.indexing import (
    Digit,
    Guard,
    Index,
    Variable,
    index_of,
)


class Space(NamedTuple):
    """The loops' sizes, and how threads share them.

    "flat" is one row, and "tiles" are squares of rows and columns. Several lanes share each row in
    the rest: neighbouring threads take neighbouring columns, or rows where "interleaved".
    "columns" is for rows too long to be reduced while their columns are summed.
    """

    kind: Literal["flat", "tiles", "rows", "interleaved", "columns"]
    rows: int
    columns: int

    @property
    def row(self) -> Index:
        return index_of(Digit(Variable("row", self.rows)))

    @property
    def column(self) -> Index:
        return index_of(Digit(Variable("column", self.columns)))

    @property
    def element(self) -> Index:
        return self.row * self.columns + self.column

    def first_columns(self, count: int) -> tuple[Index, tuple[Guard, ...]]:
        """The column for something shorter than a row, and the guard that keeps it so."""
        guards = (Guard(self.column, 0, count),) if count < self.columns else ()
        return self._replace(columns=count).column, guards


class Access(NamedTuple):
    """A load or a store. It happens only where all its guards hold."""

    buffer: str
    address: Index
    guards: tuple[Guard, ...] = ()

    def uses(self, name: str) -> bool:
        return self.address.uses(name) or any(each.position.uses(name) for each in self.guards)

    def __repr__(self) -> str:
        return f"{self.buffer}[{self.address}]" + "".join(f" if {each}" for each in self.guards)


class Store(NamedTuple):
    value: str
    access: Access
    dtype: torch.dtype
    column_sums: Shape = ()  # (batches, parts), if the values of a part's rows are added up


class LoopNest(NamedTuple):
    """Besides a graph's operations, a step is a "load", an "index" or the test "inside"."""

    space: Space
    steps: tuple[Node, ...]
    stores: tuple[Store, ...]
    rounded: set[str]  # the steps that must round as eager PyTorch does
    largest: int  # the most elements that a value has, which an index must be able to count

    @property
    def has_reductions(self) -> bool:
        return any(step.op in REDUCTIONS for step in self.steps)

    @property
    def stores_rows(self) -> bool:
        """If not, it stores only a number for each row."""
        return any(store.access.uses("column") for store in self.stores)

    @property
    def column_sums(self) -> Shape:
        """All the stores that sum columns have the same batches and parts."""
        return next((store.column_sums for store in self.stores if store.column_sums), ())

    def per_element(self) -> set[str]:
        """The steps that differ from column to column. The rest are done once for a row."""
        names: set[str] = set()
        for step in self.steps:
            if step.op in ("load", "index", "inside"):
                if (step.value.position if step.op == "inside" else step.value).uses("column"):
                    names.add(step.name)
            elif step.op not in REDUCTIONS and not names.isdisjoint(step.operands):
                names.add(step.name)
        return names

    def has_plain_columns(self) -> bool:
        """Whether a vector may start at any column: nothing divides a column, or tests it."""
        accesses = [step.value for step in self.steps if step.op == "load"]
        accesses += [store.access for store in self.stores]
        indices = [step.value for step in self.steps if step.op == "index"]
        indices += [each.address for each in accesses]
        digits = [Index((term,)) for index in indices for term in index.terms]
        return (
            all(x.terms[0][0] == self.space.column.terms[0][0] for x in digits if x.uses("column"))
            and not any(step.op == "inside" for step in self.steps)
            and not any(each.guards for each in accesses)
        )

    def passes(self, keeps_values: bool = False) -> list["Pass"]:
        """A row is gone through once more for each reduction that must wait for another.

        A pass repeats the earlier steps that it needs, unless their values are kept in registers.
        """
        per_element = self.per_element()
        waits: dict[str, int] = {}
        for step in self.steps:
            before = max((waits[name] for name in step.operands), default=0)
            waits[step.name] = before + (step.op in REDUCTIONS)
        passes = [Pass([], [], [], [], [], []) for _ in range(max(waits.values()) + 1)]
        for step in self.steps:
            if step.op in REDUCTIONS:
                passes[waits[step.name] - 1].reductions.append(step)
            elif step.name not in per_element:
                passes[waits[step.name]].row_steps.append(step)
        for store in self.stores:
            each = passes[waits[store.value]]
            (each.stores if store.access.uses("column") else each.row_stores).append(store)
        done: set[str] = set()
        for each in passes:
            needed = {x.operands[0] for x in each.reductions} | {x.value for x in each.stores}
            for step in reversed(self.steps):
                if step.name not in needed or step.name not in per_element:
                    continue
                # A loaded vector is in registers already, at half the size if of 16-bit values.
                if keeps_values and step.name in done and step.operands:
                    each.kept.append(step.name)
                else:
                    needed.update(step.operands)
                    each.steps.insert(0, step)
            done.update(step.name for step in each.steps)
        return passes

    def __repr__(self) -> str:
        lines = [f"for row in range({self.space.rows}):"]
        for each in self.passes():
            lines += [f"    {step}" for step in each.row_steps]
            lines += [f"    {store.access} = {store.value}" for store in each.row_stores]
            if each.reductions or each.stores:
                lines.append(f"    for column in range({self.space.columns}):")
            lines += [f"        {step}" for step in each.steps]
            lines += [
                f"        {x.name} = {x.op}({x.name}, {x.operands[0]})" for x in each.reductions
            ]
            for value, access, _, sums in each.stores:
                target = f"{access.buffer}[part of row, column] +=" if sums else f"{access} ="
                lines.append(f"        {target} {value}")
        return "\n".join(lines)


class Pass(NamedTuple):
    row_steps: list[Node]  # first what is done once, with the results of the passes before
    row_stores: list[Store]
    steps: list[Node]  # then for each column: all that the reductions and the stores need
    reductions: list[Node]
    stores: list[Store]
    kept: list[str]  # the steps whose values it takes from an earlier pass
