"""`nn.InstanceNorm2d`, computed by the course's kernels."""

from typing import Any, Self

from torch import Tensor, nn

from warpwise.nn import functional
from warpwise.nn.fallback import FusedModule


class FusedInstanceNorm2d(FusedModule, nn.InstanceNorm2d):
    """Takes `nn.InstanceNorm2d`'s arguments, inputs and state dict, and is an instance of it.

    With `track_running_stats=True`, training is left to PyTorch, which updates the running
    statistics in the same pass. Evaluation applies them in one elementwise kernel.
    """

    @classmethod
    def from_layer(cls, norm: nn.InstanceNorm2d) -> Self:
        """Stands in for an existing layer, and shares its parameters and running statistics."""
        if not isinstance(norm, nn.InstanceNorm2d):
            raise TypeError(f"norm must be an nn.InstanceNorm2d, not {type(norm).__name__}")
        momentum: Any = norm.momentum
        tracking = norm.track_running_stats
        module = cls(norm.num_features, norm.eps, momentum, norm.affine, tracking, device="meta")
        for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
            setattr(module, name, getattr(norm, name))
        return module.train(norm.training)

    def _pytorch_is_faster(self, x: Tensor) -> bool:
        return updates_statistics(self) and x.numel() > 0  # an empty batch would make them NaN

    def _with_kernels(self, x: Tensor) -> Tensor:
        if x.ndim == 3:  # one image, without a batch dimension
            return self._with_kernels(x[None])[0]
        statistics = running_statistics(self)
        return functional.instance_norm(self.eps, x, *statistics, self.weight, self.bias)

    def _with_pytorch(self, x: Tensor) -> Tensor:
        return nn.InstanceNorm2d.forward(self, x)


def updates_statistics(norm: nn.InstanceNorm2d) -> bool:
    """PyTorch updates any that the layer has, whenever it normalises by the input's own."""
    return (norm.training or not norm.track_running_stats) and norm.running_mean is not None


def running_statistics(norm: nn.InstanceNorm2d) -> tuple[Tensor | None, Tensor | None]:
    """The mean and variance to normalise by, or None for the input's own."""
    if norm.training or not norm.track_running_stats:
        return None, None
    if norm.running_mean is None:
        raise ValueError("track_running_stats is set, but the norm has no running statistics")
    return norm.running_mean, norm.running_var
