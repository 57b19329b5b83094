"""Choosing the device and getting the most from it."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fewlabel.errors import FewlabelError


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else CUDA, an Apple GPU or the CPU, in that order."""
    if name in (None, "auto"):
        name = str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # Under torchrun, each process has its own.
        name = f"cuda:{int(os.environ['LOCAL_RANK']) % max(torch.cuda.device_count(), 1)}"
    try:
        device = torch.device(str(name).lower())
        torch.zeros(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError):
        raise FewlabelError(
            f"The device {name!r} is not available. Try cpu, cuda, cuda:1 or mps, or leave it out."
        ) from None
    return device


def pick_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """A 16-bit type where the hardware computes in it; emulating one is slower than float32."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return {7: torch.float16}.get(
            generation, torch.bfloat16 if generation > 7 else torch.float32
        )
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    mixed = precision != torch.float32
    return torch.autocast(device.type, dtype=precision if mixed else None, enabled=mixed)


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's buffers back to the system and faulting them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 512 * 2**20)
        libc.mallopt(mmap_threshold, 128 * 2**20)


def seed_device(device: torch.device, seed: int) -> None:
    """Seed one device. `torch.manual_seed` would queue a call for every other kind, each time."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def one_thread_each() -> Iterator[int]:
    """Yields PyTorch's threads, for the caller to use on separate images. That scales better."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)
