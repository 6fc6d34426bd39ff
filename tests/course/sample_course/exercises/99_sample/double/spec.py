import torch

from warpwise.course.spec import Budget, KernelSpec, Output


def arguments(rows, columns):
    x = torch.randn(rows, columns)
    return {"x": x, "y": Output(x.shape), "rows": rows, "columns": columns}


def launch(kernel, x, y, rows, columns):
    kernel[-(-x.numel() // 32), 32](x, y, rows, columns)


spec = KernelSpec(
    title="Double a matrix",
    kernel="twice",
    launch=launch,
    arguments=arguments,
    reference=lambda x: {"y": 2 * x},
    small=[{"rows": 3, "columns": 5}, {"rows": 9, "columns": 11}],
    large=[{"rows": 1001, "columns": 1003}],
    budgets=[Budget("load_sectors", 32, {"rows": 8, "columns": 32}, "Read neighbours together.")],
    hints=["Find your index.", "Guard it."],
)
