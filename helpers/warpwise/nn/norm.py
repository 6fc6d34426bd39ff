"""`nn.InstanceNorm2d`, computed by the course's kernels."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from warpwise import ops
from warpwise.fusion import fuse
from warpwise.nn.fallback import FusedModule
from warpwise.ops import arguments


class FusedInstanceNorm2d(FusedModule, nn.InstanceNorm2d):
    """Takes `nn.InstanceNorm2d`'s arguments, inputs and state dict, and is an instance of it.

    With `track_running_stats=True`, training reads the input once more, with PyTorch's operators,
    to update the running statistics. Evaluation applies them in one elementwise kernel.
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

    def _with_kernels(self, x: Tensor) -> Tensor:
        if x.ndim == 3:  # one image, without a batch dimension
            return self._with_kernels(x[None])[0]
        arguments.check_dimensions("x", x, ("batch", "channels", "height", "width"))
        if self.track_running_stats:
            arguments.check_floating("x", x)
            arguments.check_shape("running_mean", self.running_mean, x.shape[1:2])
            arguments.check_same_device("running_mean", self.running_mean, "x", x)
            if not self.training:
                vectors = self.running_mean, self.running_var, self.weight, self.bias
                columns = (None if each is None else each[:, None, None] for each in vectors)
                return _normalize_with(x, *columns, self.eps)

        if x.shape[2] * x.shape[3] == 1:
            raise ValueError("x has planes of one pixel, which cannot be normalised")
        y = ops.instance_norm(x, self.weight, self.bias, self.eps)
        if self.track_running_stats and x.numel():
            self._update_running_stats(x)
        return y

    def _with_pytorch(self, x: Tensor) -> Tensor:
        return nn.InstanceNorm2d.forward(self, x)

    @torch.no_grad()
    def _update_running_stats(self, x: Tensor) -> None:
        """As in PyTorch: towards the average of the planes' means and unbiased variances."""
        variance, mean = torch.var_mean(x.float(), dim=(2, 3))
        updates: Any = (self.running_mean, mean), (self.running_var, variance)
        for running, planes in updates:
            running.copy_(running.float().lerp(planes.mean(0), self.momentum or 0.0))


@fuse
def _normalize_with(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Any, bias: Any, eps: float
) -> Tensor:
    y = (x.float() - mean) * torch.rsqrt(variance.float() + eps)
    if weight is not None:
        y = y * weight
    if bias is not None:
        y = y + bias
    return y.to(x.dtype)
