"""AdamW, and Muon for the weights that are matrices."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.config import OptimizerSettings
from fewlabel.methods import Method

MOMENTUM = 0.9
SMALLEST_MATRIX = 16
OWN_RATE = 1e-4  # For weights that a method adds to the student's.


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised (Jordan et al., 2024), at the size of AdamW's.

    PyTorch's own takes no convolutions. Here a group holds weights of one shape, which are
    handled as one batch. As in the fused AdamW, `found_inf` skips a step without reading it.
    """

    found_inf: Tensor

    def __init__(self, groups: list[dict[str, Any]], precision: torch.dtype) -> None:
        super().__init__(groups, {})
        self.precision = precision

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        taken = 1 - self.found_inf
        for group in self.param_groups:
            weights = [weight.movedim(1, -1) for weight in group["params"]]
            gradients = torch.stack([_gradient(weight) for weight in group["params"]])
            gradients = gradients.nan_to_num_(0, 0, 0)
            state = self.state[group["params"][0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            state["momentum"].lerp_(gradients, (1 - MOMENTUM) * taken)
            update = _orthogonal(gradients.lerp_(state["momentum"], MOMENTUM), self.precision)
            rate = group["lr"] * taken
            update = update.float().mul_(-0.2 * max(update.shape[1:]) ** 0.5 * rate)
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
            torch._foreach_add_(weights, update.unflatten(2, weights[0].shape[1:]).unbind())


def _gradient(weight: Tensor) -> Tensor:
    """As a matrix, in the order in which a channels-last weight is stored."""
    gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
    return gradient.movedim(1, -1).flatten(1)


def _orthogonal(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """Newton-Schulz steps that bring the larger singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT, precision).mT
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(precision)
    for _ in range(4):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def create_optimizers(
    method: Method, settings: OptimizerSettings, device: torch.device
) -> list[torch.optim.Optimizer]:
    """Each group's rate is `factor` times the schedule's. Pretrained weights have their own."""
    groups: dict[tuple[float, float, Any], list[nn.Parameter]] = defaultdict(list)
    for name, weight in method.named_parameters():
        if not weight.requires_grad:
            continue
        in_student = name.startswith("pair.student")
        factor = settings.encoder_rate if ".encoder.backbone" in name else 1.0
        by_muon = settings.name == "muon" and in_student and _is_matrix(weight)
        decay = settings.weight_decay if weight.ndim > 1 else 0.0
        factor = factor if in_student else OWN_RATE / settings.rate
        groups[factor, decay, weight.shape if by_muon else None].append(weight)
    plain: list[dict[str, Any]] = []
    matrices: list[dict[str, Any]] = []
    for (factor, decay, shape), weights in groups.items():
        group = {"params": weights, "factor": factor, "weight_decay": decay}
        (matrices if shape else plain).append(group | {"lr": torch.zeros((), device=device)})
    adam = torch.optim.AdamW(plain, fused=True, capturable=settings.cuda_graph)
    return [adam, Muon(matrices, method.pair.precision)] if matrices else [adam]


def _is_matrix(weight: Tensor) -> bool:
    """Heads, embeddings and depthwise filters are too narrow to gain from it."""
    if weight.ndim < 2 or weight.shape[1] == 1:
        return False
    return min(len(weight), weight[0].numel()) >= SMALLEST_MATRIX


def freeze(network: nn.Module, settings: OptimizerSettings) -> None:
    """Spare the gradients of pretrained weights that are not to change."""
    for name, layer in network.named_modules():
        depthwise = isinstance(layer, nn.Conv2d) and layer.groups > 1
        if "encoder.backbone" in name and (
            not settings.encoder_rate or (depthwise and settings.freeze_depthwise)
        ):
            layer.requires_grad_(False)
