"""One optimisation step, in tensors only: nothing here waits for the device."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fewlabel.config import Config
from fewlabel.data.batch import Batch
from fewlabel.devices import pick_precision
from fewlabel.methods import find_method
from fewlabel.networks.pair import Pair
from fewlabel.tasks import Task
from fewlabel.training import schedules
from fewlabel.training.graphs import Replayer, Step
from fewlabel.training.optimizers import create_optimizers, freeze


class Learner:
    """The student, the teacher and the optimisers, moved by a method's losses."""

    def __init__(
        self, network: nn.Module, task: Task, config: Config, device: torch.device
    ) -> None:
        self.config, settings = config, config.optimizer
        freeze(network, settings)
        self.pair = Pair(network, precision=pick_precision(device, settings.precision))
        self.method = find_method(config.method, config.task)(self.pair, task, config).to(device)
        self.optimizers = create_optimizers(self.method, settings, device)
        self.scaler = torch.GradScaler(device.type, enabled=self.pair.precision == torch.float16)
        self.weight = torch.zeros((), device=device)
        self.decay = torch.zeros((), device=device)
        if settings.compile:
            self.method.compile(dynamic=False)
        self.losses: nn.Module = self.method
        self.step: Step = Replayer(self._step) if settings.cuda_graph else self._step

    def distribute(self) -> None:
        """Average the gradients over all ranks.

        DDP sees all of a step's passes as one, and begins it with the first rank's buffers.
        So there is one student and one teacher.
        """
        # A method's own weights rest while lambda is 0, and some timm encoders keep unused stages.
        rests = len(list(self.method.children())) > 1 or self.config.network.encoder != "plain"
        self.losses = DistributedDataParallel(self.method, find_unused_parameters=rests)

    def schedule(self, step: int, progress: float, *, retreated: bool = False) -> bool:
        """Set the step's rate, lambda and decay. Says whether it needs unlabelled images."""
        rate = schedules.learning_rate(self.config.optimizer, progress)
        for group in self._groups():
            group["lr"].fill_(rate * group["factor"])
        weight = 0.0
        if self.method.uses_unlabeled and not retreated:
            weight = schedules.consistency_weight(self.config.consistency, step, progress)
        self.weight.fill_(weight)
        self.decay.fill_(schedules.teacher_decay(self.config.teacher, step, progress))
        return weight > 0

    def _step(self, labeled: Batch, unlabeled: Batch | None = None) -> dict[str, Tensor]:
        """Returns the losses, and `skipped`: 1 if they were not finite and nothing was learned."""
        losses = self.losses(labeled, unlabeled)
        total = losses["supervised"] + self.weight * losses.get("consistency", 0)
        weights = [weight for group in self._groups() for weight in group["params"]]
        for weight in weights:
            weight.grad = None
        self.scaler.scale(total).backward()
        # Gradients are the same on every rank, so all of them skip or none does.
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        healthy = torch.stack(torch._foreach_norm(gradients)).isfinite().all()
        skipped = (~healthy).float()
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
            optimizer.found_inf = skipped  # type: ignore[attr-defined]  # Read on the device.
            optimizer.step()
        self.scaler.update()
        self.pair.repair_buffers(healthy)
        self.pair.update_teacher(torch.where(healthy, self.decay, 1))
        return {name: loss.detach() for name, loss in losses.items()} | {"skipped": skipped}

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if state[name]:
                part.load_state_dict(state[name])
        for group in self._groups():
            group["lr"] = group["lr"].to(self.weight.device)

    def _parts(self) -> dict[str, Any]:
        optimizers = {type(optimizer).__name__: optimizer for optimizer in self.optimizers}
        return {"method": self.method, "scaler": self.scaler} | optimizers
