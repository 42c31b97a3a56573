"""What this machine is, and the device, precision and threads that suit it."""

import os
import platform
import re
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    import torch


class Hardware(TypedDict):
    device: str
    threads: int
    torch: str  # its version


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def best_device() -> str:
    import torch  # here and below, so that counting cores does not wait for it

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _cpu_info(field: str) -> str:
    path = Path("/proc/cpuinfo")
    match = re.search(rf"^{field}\s*: (.*)", path.read_text(), re.M) if path.exists() else None
    return match[1] if match else ""


def has_fast_bfloat16(device: str) -> bool:
    """Without these instructions a CPU emulates bfloat16, dozens of times slower than float32."""
    if device == "cuda":
        import torch

        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool({"avx512_bf16", "amx_bf16"} & set(_cpu_info("flags").split()))


def describe_cpu() -> str:
    import torch

    instructions = torch.backends.cpu.get_cpu_capability()
    return f"{_cpu_info('model name') or platform.machine()}, {instructions}"


def describe_hardware(device: "torch.device") -> Hardware:
    import torch

    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = "Apple MPS" if device.type == "mps" else describe_cpu()
    return {"device": name, "threads": torch.get_num_threads(), "torch": torch.__version__}
