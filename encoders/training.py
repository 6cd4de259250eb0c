"""The loop that trains a transformer: mixed precision on a GPU, progress, checkpoints, and exact resumption."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from encoders.base import Report
from encoders.devices import Device

# Of the batch for a step, counted from 1.
BatchLoss = Callable[[int], torch.Tensor]


@dataclass(frozen=True)
class Run:
    device: Device
    checkpoints: Path
    report: Report
    checkpoint_seconds: float = 120

    def train(
        self,
        phase: str,
        network: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        loss_of: BatchLoss,
        steps: int,
        pace: Callable[[int], float] = lambda step: 1,
    ) -> None:
        """`pace` scales the learning rates at each step.

        A step's randomness comes from its number alone, so a resumed run ends where an unbroken one would.
        """
        rates = [group["lr"] for group in optimizer.param_groups]
        checkpoint = self.checkpoints / f"{phase.lower().replace(' ', '-')}.pt"
        # T5 overflows in float16, which is therefore only for cards that lack bfloat16.
        on_gpu = self.device == "cuda"
        dtype = torch.float16 if on_gpu and not torch.cuda.is_bf16_supported() else torch.bfloat16
        scaler = torch.GradScaler(self.device, enabled=dtype == torch.float16)
        parts = {"network": network, "optimizer": optimizer, "scaler": scaler}
        done = 0
        if checkpoint.exists():
            saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
            done = saved["done"]
            for name, part in parts.items():
                part.load_state_dict(saved[name])  # type: ignore[attr-defined]

        network.train()
        saved_at = time.monotonic()
        for step in range(done + 1, steps + 1):
            torch.manual_seed(step)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * pace(step)
            with torch.autocast(self.device, dtype, enabled=on_gpu):
                loss = loss_of(step)
            scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            if step == steps or time.monotonic() - saved_at >= self.checkpoint_seconds:
                state = {name: part.state_dict() for name, part in parts.items()}  # type: ignore[attr-defined]
                torch.save(state | {"done": step}, partial := checkpoint.with_suffix(".partial"))
                partial.replace(checkpoint)
                saved_at = time.monotonic()
            self.report(phase, step, steps, loss.item())
