"""A BERT's linear layers in 8-bit integers, which a CPU multiplies twice as fast as floats.

Each token has a scale of its own, and sums of integers are exact, so no text's vector depends on its batch. torch's
own dynamic quantisation scales a whole batch at once.
"""

import platform
from typing import Any

import torch

# Without VNNI a processor adds two products in 16 bits, which larger weights would overflow.
_MAX_WEIGHT, _MAX_INPUT, _ZERO = 64, 127, 128
_TINY = 1e-12
_BERTS = ("bert", "xlm-roberta")


def suits(network: Any) -> bool:
    """Other architectures read their layers' weights directly, and other processors lack the kernel."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and torch.backends.mkldnn.is_available() and network.config.model_type in _BERTS  # type: ignore[no-untyped-call]


def quantise(network: torch.nn.Module) -> None:
    for name, part in network.named_children():
        if isinstance(part, torch.nn.Linear):
            setattr(network, name, Int8Linear(part))
        else:
            quantise(part)


class Int8Linear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weights, self._bias = linear.weight.detach(), linear.bias.detach()
        scales = weights.abs().amax(1).clamp(min=_TINY) / _MAX_WEIGHT
        packed = torch.ops.onednn.qlinear_prepack((weights / scales[:, None]).round().to(torch.int8), None)
        self._weights = packed, scales, torch.zeros(len(weights), dtype=torch.long)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        scales = inputs.abs().amax(-1, keepdim=True).clamp_(min=_TINY).div_(_MAX_INPUT)
        # The cast rounds down, and is quicker in two steps.
        steps = (inputs * scales.reciprocal()).add_(_ZERO + 0.5).to(torch.int32).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(
            steps, 1.0, _ZERO, *self._weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, sums, scales, out=sums)
