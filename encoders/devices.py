"""Choose the hardware, without paying for torch's import where there is no GPU."""

import ctypes
import sys
from importlib.util import find_spec
from typing import Literal

from foreshock.errors import ForeshockError

Device = Literal["cpu", "cuda"]
DeviceChoice = Literal["auto", "cpu", "cuda"]

_CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def require_torch(purpose: str) -> None:
    if not has_torch():
        raise ForeshockError(f"{purpose} needs torch and transformers: install foreshock[train]")


def choose_device(choice: DeviceChoice) -> Device:
    if choice == "cpu":
        return "cpu"
    obstacle = _gpu_obstacle()
    if obstacle and choice == "cuda":
        raise ForeshockError(f"no GPU can be used, as {obstacle}; or pass --device cpu")
    return "cpu" if obstacle else "cuda"


def has_torch() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


def _gpu_obstacle() -> str | None:
    try:
        ctypes.CDLL(_CUDA_DRIVER)
    except OSError:
        return "this machine has no NVIDIA driver: install one"
    if not has_torch():
        return "torch is missing: install foreshock[gpu]"
    import torch

    return None if torch.cuda.is_available() else "torch sees no CUDA device: check nvidia-smi and torch's CUDA build"
