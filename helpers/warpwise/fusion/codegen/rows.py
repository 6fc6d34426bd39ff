"""Kernels in which several lanes share a row, and go through it once for each pass.

In a pass, each lane reduces its own columns, and then the lanes combine their results. If the row
fits in registers, it is loaded once, and what a later pass needs is kept. If not, each pass loads
and computes it again, and so a softmax finds its maximum and its sum in one pass.
"""

from warpwise.fusion import online_softmax
from warpwise.fusion.codegen.expressions import literal, rounded
from warpwise.fusion.codegen.writer import (
    LEAVES,
    PARAMETERS,
    Kernel,
    Lines,
    Writer,
    block,
    for_each_element,
    vector_of,
)
from warpwise.fusion.graph import Node
from warpwise.fusion.loops import Pass
from warpwise.fusion.operations import COMPUTED_AS, STORED_AS, identity_of
from warpwise.fusion.schedule import WARP

_COMBINE = {"sum": "Sum()", "amax": "Maximum()", "amin": "Minimum()"}


def kernel(writer: Writer) -> Kernel:
    return _Rows(writer).kernel()


class _Rows:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._schedule, nest = writer, writer.schedule, writer.nest
        self._is_interleaved = nest.space.kind == "interleaved"
        self._sums = [store for store in nest.stores if store.column_sums]
        self._is_held = self._schedule.vectors > 0
        self._shifts: dict[str, online_softmax.Shift] = {}
        if not self._is_held and self._schedule.width > 1:  # a vector shares one rescaling
            nest, self._shifts = online_softmax.rewrite(nest)
        self._passes = nest.passes(keeps_values=self._is_held)
        self._is_cluster = self._schedule.blocks > 1 and len(self._passes) > 1
        self._vectors = [step for step in writer.loads if writer.is_vector(step.value)]
        # Weights come from the cache. Many vectors of them at once would only take up registers.
        self._ahead = [
            step
            for step in self._vectors
            if self._is_held
            and (step.value.uses("row") or self._schedule.vectors < 4 or nest.space.rows == 1)
        ]
        self._kept = {name for each in self._passes for name in each.kept}
        # The last block may have rows to spare. They still take part in shuffles and barriers.
        self._has_spare_rows = self._schedule.rows > 1 or bool(self._sums)

    def kernel(self) -> Kernel:
        writer, schedule = self._writer, self._schedule
        _, rows, columns = writer.nest.space
        batches, _ = writer.nest.column_sums or (1, 1)
        writer.declare("rows", rows // batches)
        writer.declare("columns", columns, also_a_stride=True)
        constants = [f"constexpr int LANES = {schedule.lanes};  // threads that share a row"]
        resident = f", {schedule.resident}" * (schedule.resident > 1)
        attributes = f"__launch_bounds__({schedule.threads}{resident})"
        if schedule.blocks > 1:
            constants.append(f"constexpr int BLOCKS = {schedule.blocks};  // that they are in")
            attributes += " __cluster_dims__(BLOCKS)" * self._is_cluster
        elif self._has_spare_rows:
            constants.append(f"constexpr int ROWS = {schedule.rows};  // in a block")
        if self._is_held:
            constants.append(f"constexpr int VECTORS = {schedule.vectors};  // that a lane holds")

        body = self._load_ahead() + [line for each in self._passes for line in self._pass(each)]
        if schedule.is_unaligned:
            body = [
                "// Whole vectors lie from `head` to `end`, and single elements either side.",
                "const Index head = (WIDTH - row * columns % WIDTH) % WIDTH;",
                "const Index end = columns - (columns - head) % WIDTH;",
                *body,
            ]
        body = self._summing_columns(body) if self._sums else [*self._find_row(), *body]
        return writer.kernel(constants, [], body, attributes)

    def _find_row(self) -> Lines:
        if self._schedule.blocks > 1:
            arrive = "__cluster_barrier_arrive_relaxed();  // says that this block has started"
            return [
                *[arrive] * self._is_cluster,
                "const int lane = blockIdx.x % BLOCKS * blockDim.x + threadIdx.x;",
                "const Index row = blockIdx.x / BLOCKS;",
            ]
        if not self._has_spare_rows:
            return ["const int lane = threadIdx.x;", "const Index row = blockIdx.x;"]
        if self._schedule.lanes < WARP and WARP % self._schedule.lanes:
            return [
                "constexpr int IN_WARP = WARP_SIZE / LANES;  // rows, with a few lanes to spare",
                "const int lane = threadIdx.x % WARP_SIZE % LANES;",
                "const int own = threadIdx.x % WARP_SIZE / LANES, warp = threadIdx.x / WARP_SIZE;",
                "const Index wanted = Index(blockIdx.x) * ROWS + warp * IN_WARP + own;",
                "const bool has_row = wanted < rows && own < IN_WARP;  // if not, it only loads",
                "const Index row = wanted < rows ? wanted : rows - 1;",
            ]
        lane, row = ("/ ROWS", "% ROWS") if self._is_interleaved else ("% LANES", "/ LANES")
        return [
            f"const int lane = threadIdx.x {lane};",
            f"const Index wanted = Index(blockIdx.x) * ROWS + threadIdx.x {row};",
            "const bool has_row = wanted < rows;  // if not, it goes through the last row again",
            "const Index row = has_row ? wanted : rows - 1;",
        ]

    def _summing_columns(self, one_row: Lines) -> Lines:
        """The blocks take turns at a batch's rows, and each stores its own sums."""
        writer = self._writer
        ahead = [
            f"prefetch({writer.pointer(step.value, row='row + step')});"
            for step in self._vectors
            if step.value.uses("row") and not step.value.guards
        ]
        if ahead:
            ahead = block("if (wanted + step < rows)", self._for_each_vector(ahead))
        loop = [
            "const Index wanted = first + own;",
            "const bool has_row = wanted < rows;  // if not, it goes through the last row again",
            "const Index row = blockIdx.y * rows + (has_row ? wanted : rows - 1);",
            *ahead,
            *one_row,
        ]
        if self._schedule.lanes > WARP and len(self._passes) > 1:
            loop.append("__syncthreads();  // before the next row overwrites the warps' results")
        stores = [
            f"store_array({each.access.buffer}_ptr + start + column, {each.access.buffer}[v]);"
            for each in self._sums
        ]
        stretch = " + blockIdx.z * (VECTORS * LANES)" * (self._schedule.grid[2] > 1)
        return [
            f"const int lane = threadIdx.x % LANES{stretch};",
            "const Index own = blockIdx.x * ROWS + threadIdx.x / LANES, step = gridDim.x * ROWS;",
            *(
                f"{STORED_AS[x.dtype]} {x.access.buffer}[VECTORS][WIDTH] = {{}};"
                for x in self._sums
            ),
            *block("for (Index first = 0; first < rows; first += step)", loop),
            "",
            *(f"sum_over_rows<ROWS, LANES>({x.access.buffer});" for x in self._sums),
            "const Index start = (blockIdx.y * gridDim.x + blockIdx.x) * columns;",
            *block("if (threadIdx.x < LANES)", self._for_each_vector(stores)),
        ]

    def _pass(self, each: Pass) -> Lines:
        writer, lines = self._writer, [""]
        steps = [x for x in each.row_steps if x.op not in PARAMETERS]
        lines += [self._statement(step) for step in steps if step.name not in writer.literals]
        if each.row_stores:
            stores = [writer.store_element(x.access, x.value) for x in each.row_stores]
            lines += block(f"if (lane == 0{' && has_row' * self._has_spare_rows})", stores)
        if not each.reductions and not each.stores:
            return lines

        for step in each.steps:
            if step.name in self._kept:
                lines.append(f"{COMPUTED_AS[step.dtype]} {step.name}[VECTORS][WIDTH];")
        for step in each.reductions:
            if step.name in self._shifts:
                lines.append(f"OnlineSum {step.name}_own;")
            else:
                start = literal(identity_of(step), step.dtype)
                lines.append(f"{COMPUTED_AS[step.dtype]} {step.name}_own = {start};")
        lines += self._for_each_vector(self._one_vector(each))
        if self._is_cluster and each is self._passes[0]:
            lines.append("__cluster_barrier_wait();  // the other blocks' shared memory exists")
        return lines + [line for step in each.reductions for line in self._combine(step)]

    def _load_ahead(self) -> Lines:
        """All the loads start at once, with no branch: at its end, a thread would wait for them."""
        if not self._ahead:
            return []
        test, arrays = self._is_in_row(), []
        body = [f"const bool is_in_row = {test};"] if test else []
        for step in self._ahead:
            load = self._writer.load_vector(step.value, "is_in_row" if test else "")
            arrays.append(f"Pack<{STORED_AS[step.dtype]}, WIDTH> {vector_of(step)}[VECTORS];")
            body.append(f"{vector_of(step)}[v] = {load};")
        return ["", *arrays, *_for_each_held(body)]

    def _for_each_vector(self, body: Lines) -> Lines:
        schedule = self._schedule
        if schedule.is_unaligned:
            loop = "for (Index column = head + lane * WIDTH; column < end; column += LANES * WIDTH)"
            at_the_ends = [
                "constexpr int WIDTH = 1;",
                "const Index column = lane < head ? lane : end + lane - head;",
                *body,
            ]
            return [
                "#pragma unroll 4",
                *block(loop, body),
                *block("if (lane < head + columns - end)", at_the_ends),
            ]
        if not self._is_held:
            loop = "for (Index column = lane * WIDTH; column < columns; column += LANES * WIDTH)"
            return [f"#pragma unroll {8 if schedule.width == 1 else 4}", *block(loop, body)]
        test = self._is_in_row()
        return _for_each_held(block(f"if ({test})", body) if test else body)

    def _is_in_row(self) -> str:
        """The test for a held vector. Empty if the lanes' vectors fill the row exactly."""
        schedule, nest = self._schedule, self._writer.nest
        at_once, columns = schedule.lanes * schedule.width, nest.space.columns
        if columns % (schedule.vectors * at_once) == 0:
            return ""
        # A kernel that only reduces measured faster with a test of every vector.
        if nest.stores_rows and 0 < columns // at_once == schedule.vectors - 1:
            return "v < VECTORS - 1 || column < columns"
        return "column < columns"

    def _one_vector(self, each: Pass) -> Lines:
        writer = self._writer
        before = [
            f"const auto {vector_of(step)} = {writer.load_vector(step.value)};"
            for step in each.steps
            if step in self._vectors and step not in self._ahead
        ]
        inside, after = [self._statement(step, "k") for step in each.steps], []
        for step in each.reductions:
            own, value = f"{step.name}_own", self._value(step.operands[0])
            if shift := self._shifts.get(step.name):
                before.append(f"float {step.name}_exponents[WIDTH];")
                inside.append(f"{step.name}_exponents[k] = {value};")
                after.append(f"{own}.add({step.name}_exponents, {shift.maximum.name}_own);")
            elif step.op == "sum":
                inside.append(f"{own} += {value};")
            else:
                inside.append(f"{own} = {_COMBINE[step.op]}({own}, {value});")
        if_row = "if (has_row) " * self._has_spare_rows
        for store in each.stores:
            value, vector = self._value(store.value), f"{writer.name_of(store)}_vector"
            if store.column_sums:
                inside.append(f"{if_row}{store.access.buffer}[v][k] += {value};")
            elif writer.is_vector(store.access):
                before.append(f"Pack<{STORED_AS[store.dtype]}, WIDTH> {vector};")
                inside.append(f"{vector}.values[k] = {value};")
                after.append(if_row + writer.store_vector(store.access, vector))
            else:
                inside.append(if_row + writer.store_element(store.access, value, "k"))
        return [*before, *for_each_element(inside), *after]

    def _statement(self, step: Node, k: str = "") -> str:
        if k and step in self._vectors:
            value = f"{vector_of(step)}{'[v]' * (step in self._ahead)}.values[k]"
        elif step.op in LEAVES:
            value = self._writer.leaf(step, k)
        else:
            value = self._writer.expression(step, [self._value(name) for name in step.operands])
        if step.name in self._kept:
            return f"{self._value(step.name)} = {value};"
        return f"const {COMPUTED_AS[step.dtype]} {step.name} = {value};"

    def _value(self, name: str) -> str:
        return f"{name}[v][k]" if name in self._kept else name

    def _combine(self, step: Node) -> Lines:
        """Gives every lane the whole row's result."""
        kind, schedule = COMPUTED_AS[step.dtype], self._schedule
        own = f"{step.name}_own"
        if shift := self._shifts.get(step.name):
            name = shift.maximum.name
            own += f".below({f'isinf({name}) ? 0 : ' * shift.avoids_infinity}{name})"
        arguments, lines = f"{own}, {_COMBINE[step.op]}", []
        if self._is_interleaved:
            value = f"reduce_interleaved<LANES, ROWS>({arguments})"
        elif schedule.lanes <= WARP:
            value = f"reduce_lanes<LANES>({arguments})"
        else:
            lines.append(f"__shared__ {kind} {step.name}_shared[LANES / WARP_SIZE];")
            function = "reduce_cluster<BLOCKS>" if self._is_cluster else "reduce_block"
            value = f"{function}({arguments}, {step.name}_shared)"
        if step.name in self._writer.nest.rounded:
            value = rounded(value, step.dtype)
        return [*lines, f"const {kind} {step.name} = {value};"]


def _for_each_held(body: Lines) -> Lines:
    if any("column" in line for line in body):
        body = ["const Index column = (v * LANES + lane) * WIDTH;", *body]
    return ["#pragma unroll", *block("for (int v = 0; v < VECTORS; ++v)", body)]
