import torch

from warpwise.jit import with_gradients


def product_and_sign(a, b, factor):
    return a * b * factor, a > 0


def opaque(*inputs):
    """Stands in for a kernel: right values that autograd cannot see through."""
    with torch.no_grad():
        return product_and_sign(*inputs)


def test_first_and_second_derivatives():
    a, b = (torch.randn(3, dtype=torch.float64, requires_grad=True) for _ in range(2))

    def function(a, b):
        return with_gradients(opaque, product_and_sign, a, b, 2.0)[0]

    assert torch.autograd.gradcheck(function, (a, b))
    assert torch.autograd.gradgradcheck(function, (a, b))


def test_one_tensor_passed_twice_gets_both_shares():
    a = torch.tensor([3.0], requires_grad=True)
    with_gradients(opaque, product_and_sign, a, a, 1.0)[0].backward()
    assert a.grad.item() == 6


def test_autocast_does_not_narrow_the_backward_pass(device):
    a = torch.full((2, 2), 1e5, device=device, requires_grad=True)  # too large for float16
    product = with_gradients(lambda a, b: a.detach() @ b.detach(), torch.matmul, a, a)
    with torch.autocast(device, torch.float16):
        product.backward(torch.ones_like(product))
    assert torch.equal(a.grad, torch.full_like(a, 4e5))
