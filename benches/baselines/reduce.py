"""The `reduce` workloads."""

from collections.abc import Iterator
from functools import partial

import cupy
import cvcuda
import torch

from . import npp
from .timing import UHD, Call, Comparison, Workload, generate_noise, wrap_for_cvcuda

STATISTICS = ("sum", "minmax", "minmax-loc", "count-nonzero", "to-row", "to-column")


def list_workloads() -> Iterator[Workload]:
    for name in STATISTICS:
        for dtype in ("f32", "f16"):
            yield f"reduce/{name}/{dtype}", partial(prepare_statistic, name, dtype)
    for name, prepare in (("histogram256", prepare_histogram), ("integral", prepare_integral)):
        for dtype in ("f32", "f16", "u8"):
            yield f"reduce/{name}/{dtype}", partial(prepare, dtype)


def prepare_statistic(name: str, dtype: str) -> Comparison:
    images = generate_noise(UHD, dtype)
    flat, array, wrapped = images.flatten(1), cupy.from_dlpack(images), wrap_for_cvcuda(images)
    baselines: dict[str, dict[str, Call]] = {
        "sum": {"PyTorch": lambda: flat.sum(1, dtype=torch.float32)},
        "minmax": {"PyTorch": lambda: flat.aminmax(dim=1)},
        "minmax-loc": {
            "PyTorch": lambda: (flat.min(1), flat.max(1)),
            "CV-CUDA": lambda: cvcuda.min_max_loc(wrapped, 1),
        },
        "count-nonzero": {
            "PyTorch": lambda: flat.count_nonzero(1),
            "CuPy": lambda: cupy.count_nonzero(array, (2, 3)),
        },
        "to-row": {"PyTorch": lambda: images.sum(2, dtype=torch.float32)},
        "to-column": {"PyTorch": lambda: images.sum(3, dtype=torch.float32)},
    }
    return Comparison(images.nbytes, baselines[name])


def prepare_histogram(dtype: str) -> Comparison:
    images = generate_noise(UHD, dtype)
    flat, array, wrapped = images.flatten(1), cupy.from_dlpack(images), wrap_for_cvcuda(images)
    u8_baselines: dict[str, Call] = {
        "PyTorch": lambda: [image.bincount(minlength=256) for image in flat],
        "CV-CUDA": lambda: cvcuda.histogram(wrapped),
    }
    float_baselines: dict[str, Call] = {
        "PyTorch": lambda: [image.histc(256, 0, 1) for image in flat],
        "CuPy": lambda: [cupy.histogram(image, 256, (0, 1)) for image in array],
    }
    return Comparison(images.nbytes, u8_baselines if dtype == "u8" else float_baselines)


def prepare_integral(dtype: str) -> Comparison:
    images, sums = generate_noise(UHD, dtype), torch.int32 if dtype == "u8" else torch.float32
    baselines: dict[str, Call] = {
        "PyTorch": lambda: images.cumsum(3, dtype=sums).cumsum(2, dtype=sums)
    }
    if dtype == "u8":
        baselines["NPP"] = lambda: npp.integral(images)
    return Comparison(images.nbytes + 4 * images.numel(), baselines)
