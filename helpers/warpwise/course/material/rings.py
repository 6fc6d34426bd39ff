"""A model of Hopper's ring of stages, which tries every order that its events could come in.

A producer or a consumer is a Python function. It gets no result from any call, so running it once
gives all of its steps. A breadth-first search then interleaves those, and the copies' landings.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from warpwise.course.spec import WrongAnswer

STAGE_BYTES = 49152
_MOST_STEPS = 100  # for one role: the search grows with their product


class Step(NamedTuple):
    text: str
    action: str
    barrier: int = 0  # its place in State.barriers
    stage: int = 0
    number: int = 0  # a parity, a count of bytes, or a slice


class Barrier:
    def __init__(self, steps: list[Step], name: str, place: int) -> None:
        self._steps, self._name, self.place = steps, name, place

    def wait(self, parity: int) -> None:
        text = f"{self._name}.wait({parity})"
        if parity not in (0, 1):
            raise WrongAnswer(f"You call {text}, but a parity is 0 or 1.")
        self._steps.append(Step(text, "wait", self.place, number=parity))

    def arrive(self) -> None:
        self._steps.append(Step(f"{self._name}.arrive()", "arrive", self.place))

    def arrive_and_expect(self, bytes: int) -> None:
        text = f"{self._name}.arrive_and_expect({bytes})"
        self._steps.append(Step(text, "arrive", self.place, number=bytes))


class Ring:
    """What a role is given. It only writes down the calls."""

    stage_bytes = STAGE_BYTES

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.steps: list[Step] = []
        self.full = [Barrier(self.steps, f"full[{i}]", i) for i in range(depth)]
        self.empty = [Barrier(self.steps, f"empty[{i}]", depth + i) for i in range(depth)]
        self._multiplied = 0

    def start_load(self, stage: int, n: int, landed: Barrier) -> None:
        text = f"starts to load slice {n} into stage {self._checked(stage)}"
        self.steps.append(Step(text, "load", landed.place, stage, n))

    def multiply(self, stage: int) -> None:
        text = f"multiplies stage {self._checked(stage)}"
        self.steps.append(Step(text, "multiply", stage=stage, number=self._multiplied))
        self._multiplied += 1

    def _checked(self, stage: int) -> int:
        if stage not in range(self.depth):
            raise WrongAnswer(f"A ring of depth {self.depth} has no stage {stage!r}.")
        return stage


class Phase(NamedTuple):
    """A barrier's current phase, and what that still waits for."""

    parity: int
    arrivals: int
    bytes: int


class State(NamedTuple):
    done: tuple[int, ...]  # how many steps each role has taken
    barriers: tuple[Phase, ...]
    stages: tuple[int | None, ...]  # the slice that each holds
    copies: tuple[Step, ...]  # started, and not yet landed


class _Flaw(Exception):
    pass


Role = Callable[[Ring, int], None]


def flaw_in(producer: Role, consumer: Role, slices: int, depth: int, consumers: int) -> str | None:
    """What can go wrong, with the shortest order of events that leads to it."""
    loading, multiplying = Ring(depth), Ring(depth)
    producer(loading, slices)
    consumer(multiplying, slices)
    for who, ring, action in (("producer", loading, "load"), ("consumer", multiplying, "multiply")):
        if len(ring.steps) > _MOST_STEPS:
            return f"the {who} makes {len(ring.steps):,} calls. Three for each slice are enough."
        if [step.number for step in ring.steps if step.action == action] != list(range(slices)):
            return f"the {who} must {action} each slice once, in order."
    roles = {"producer": loading.steps}
    roles |= {f"consumer {i}": multiplying.steps for i in range(consumers)}
    expected = (1,) * depth + (consumers,) * depth
    search = _Search(roles, expected)
    if flaw := search.first_flaw():
        return flaw
    if (ahead := search.loads_before_any_product()) < min(depth, slices):
        return (
            f"nothing goes wrong, but the producer stops after {ahead} of the {depth} stages until "
            "a consumer multiplies. It should fill the whole ring: on lap 0, every stage is free."
        )
    return None


class _Search:
    def __init__(self, roles: dict[str, list[Step]], expected: tuple[int, ...]) -> None:
        self._roles, self._expected = roles, expected
        barriers = tuple(Phase(0, arrivals, 0) for arrivals in expected)
        self._start = State((0,) * len(roles), barriers, (None,) * (len(expected) // 2), ())
        self._stories: dict[State, tuple[str, ...]] = {self._start: ()}

    def first_flaw(self) -> str | None:
        queue = deque([self._start])
        while queue:
            state = queue.popleft()
            try:
                for event, after in self._moves(state):
                    if after not in self._stories:
                        self._stories[after] = (*self._stories[state], event)
                        queue.append(after)
            except _Flaw as flaw:
                events = [f"{i}. {event}" for i, event in enumerate(self._stories[state], 1)]
                lead = "That happens after:" if events else "That happens at the very start."
                return "\n".join([f"{flaw} {lead}", *events])
        return None

    def loads_before_any_product(self) -> int:
        """Consumers may take other steps first, such as declaring every stage empty."""
        opening = [step.action for step in self._roles["consumer 0"]].index("multiply")
        furthest = max(state.done[0] for state in self._stories if max(state.done[1:]) <= opening)
        return sum(step.action == "load" for step in self._roles["producer"][:furthest])

    def _moves(self, state: State) -> Iterator[tuple[str, State]]:
        waiting, running = [], 0
        for i, (who, steps) in enumerate(self._roles.items()):
            if state.done[i] == len(steps):
                continue
            step = steps[state.done[i]]
            if step.action == "wait" and state.barriers[step.barrier].parity == step.number:
                waiting.append(f"{who} at {step.text}")
                continue
            running += 1
            after = state._replace(done=_with(state.done, i, state.done[i] + 1))
            yield f"{who}: {step.text}", self._take(who, step, after)
        for i, copy in enumerate(state.copies):
            after = state._replace(
                stages=_with(state.stages, copy.stage, copy.number),
                copies=state.copies[:i] + state.copies[i + 1 :],
            )
            event = f"slice {copy.number} lands in stage {copy.stage}"
            yield event, self._count(after, copy.barrier, arrivals=0, bytes=-STAGE_BYTES)
        if waiting and not running and not state.copies:
            raise _Flaw(f"a deadlock, with {' and '.join(waiting)} for ever.")

    def _take(self, who: str, step: Step, state: State) -> State:
        if step.action == "arrive":
            if state.barriers[step.barrier].arrivals == 0:
                raise _Flaw(f"{who} calls {step.text}, but that phase has had all its arrivals.")
            return self._count(state, step.barrier, arrivals=-1, bytes=step.number)
        if step.action == "load":
            return state._replace(copies=(*state.copies, step))
        if step.action == "multiply":
            race = f"a race. {who.capitalize()} {step.text} to get slice {step.number}"
            for copy in state.copies:
                if copy.stage == step.stage:
                    raise _Flaw(f"{race}, while slice {copy.number} is still being copied there.")
            if (held := state.stages[step.stage]) != step.number:
                raise _Flaw(f"{race}, and finds {'nothing' if held is None else f'slice {held}'}.")
        return state

    def _count(self, state: State, barrier: int, arrivals: int, bytes: int) -> State:
        old = state.barriers[barrier]
        new = Phase(old.parity, old.arrivals + arrivals, old.bytes + bytes)
        if new.arrivals == new.bytes == 0:
            new = Phase(1 - old.parity, self._expected[barrier], 0)
        return state._replace(barriers=_with(state.barriers, barrier, new))


def _with(values: tuple, place: int, value: object) -> tuple:
    return (*values[:place], value, *values[place + 1 :])
