"""One optimisation step, in tensors only: nothing here waits for the device."""

from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.config import Config
from fewlabel.data.batch import Batch
from fewlabel.devices import pick_precision
from fewlabel.methods import find_method
from fewlabel.networks.pair import Pair
from fewlabel.tasks.base import Task
from fewlabel.training import schedules


class Learner:
    """The student, the teacher and the optimiser, moved by a method's losses."""

    def __init__(
        self, network: nn.Module, task: Task, config: Config, device: torch.device
    ) -> None:
        self.config = config
        precision = pick_precision(device, config.optimizer.precision)
        self.pair = Pair(network.to(device), precision=precision)
        self.method = find_method(config.method)(self.pair, task, config)
        self.optimizer = _create_optimizer(network, config, device)
        self.scaler = torch.GradScaler(device.type, enabled=precision == torch.float16)
        self.weight = torch.zeros((), device=device)
        self.decay = torch.zeros((), device=device)

    def schedule(self, step: int, progress: float, *, retreated: bool = False) -> bool:
        """Set the step's rate, lambda and decay. Says whether it needs unlabelled images."""
        rate = schedules.learning_rate(self.config.optimizer, progress)
        for group in self.optimizer.param_groups:
            group["lr"].fill_(rate * group["factor"])
        weight = 0.0
        if self.method.uses_unlabeled and not retreated:
            weight = schedules.consistency_weight(self.config.consistency, step, progress)
        self.weight.fill_(weight)
        self.decay.fill_(schedules.teacher_decay(self.config.teacher, step, progress))
        return weight > 0

    def step(self, labeled: Batch, unlabeled: Batch | None) -> dict[str, Tensor]:
        """Returns the losses, and `skipped`: 1 if they were not finite and nothing was learned."""
        losses = self.method.losses(labeled, unlabeled)
        total = losses["supervised"] + self.weight * losses.get("consistency", 0)
        self.optimizer.zero_grad()
        self.scaler.scale(total).backward()
        healthy = self._is_finite(total)
        # The fused optimiser reads this flag on the device, and skips its update if it is set.
        self.optimizer.found_inf = skipped = (~healthy).float()  # type: ignore[attr-defined]
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.pair.repair_buffers(healthy)
        self.pair.update_teacher(torch.where(healthy, self.decay, 1))
        return {name: loss.detach() for name, loss in losses.items()} | {"skipped": skipped}

    def _is_finite(self, loss: Tensor) -> Tensor:
        student = self.pair.student
        gradients = [p.grad for p in student.parameters() if p.grad is not None]
        buffers = [buffer for buffer in student.buffers() if buffer.is_floating_point()]
        return torch.stack([loss.detach(), *map(torch.sum, gradients + buffers)]).isfinite().all()

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if state[name]:
                part.load_state_dict(state[name])
        for group in self.optimizer.param_groups:
            group["lr"] = group["lr"].to(self.weight.device)

    def _parts(self) -> dict[str, Any]:
        return {"pair": self.pair, "optimizer": self.optimizer, "scaler": self.scaler}


def _create_optimizer(
    network: nn.Module, config: Config, device: torch.device
) -> torch.optim.AdamW:
    """Pretrained weights get a rate of their own. Without weight decay this is plain Adam."""
    settings = config.optimizer
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        factor = settings.encoder_rate if name.startswith("encoder.backbone") else 1.0
        decay = settings.weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((factor, decay), []).append(parameter)
    return torch.optim.AdamW(
        [
            {
                "params": parameters,
                "factor": factor,
                "weight_decay": decay,
                "lr": torch.zeros((), device=device),
            }
            for (factor, decay), parameters in groups.items()
        ],
        fused=True,
    )
