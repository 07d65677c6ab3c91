"""The method, which is that of the Rust benchmarks, and the inputs."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import cvcuda
import torch

Call = Callable[[], object]
TYPES = {"f32": torch.float32, "f16": torch.float16, "u8": torch.uint8}
UHD = (16, 1, 2160, 3840)
BATCH_SIZE = 100
# The cost of a synchronisation is under 0.5% of a batch that takes this long.
MAX_BATCH_SECONDS = 0.1


@dataclass
class Comparison:
    """One workload: the bytes that it must read and write, and each baseline's call."""

    moved_bytes: float
    baselines: dict[str, Call]


Workload = tuple[str, Callable[[], Comparison]]


def measure_microseconds(call: Call) -> float:
    """Wall microseconds per call, in the median of three batches."""

    def time_batch(call_count: int) -> float:
        start = time.perf_counter()
        for _ in range(call_count):
            call()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / call_count

    time_batch(1)
    single_seconds = time_batch(1)
    if single_seconds > MAX_BATCH_SECONDS:
        return single_seconds * 1e6
    call_count = min(BATCH_SIZE, 1 + int(MAX_BATCH_SECONDS / single_seconds))
    return statistics.median(time_batch(call_count) for _ in range(3)) * 1e6


def measure_bandwidth() -> float:
    """The bytes per microsecond that a large copy on the device reads and writes."""
    source = generate_noise((1 << 28,), "f32")
    target = torch.empty_like(source)
    return float(2 * source.nbytes / measure_microseconds(lambda: target.copy_(source)))


def generate_noise(shape: tuple[int, ...], dtype: str) -> torch.Tensor:
    values = torch.rand(shape, device="cuda")
    return (values * 256 if dtype == "u8" else values).to(TYPES[dtype])


def compile_call(op: Callable[[torch.Tensor], object], images: torch.Tensor) -> Call:
    torch.compiler.reset()
    compiled = torch.compile(op, dynamic=False)
    return lambda: compiled(images)


def wrap_for_cvcuda(images: torch.Tensor) -> cvcuda.Tensor:
    """NCHW channels as CV-CUDA's images of one channel, without a copy."""
    return cvcuda.as_tensor(images.view(-1, *images.shape[2:], 1), "NHWC")
