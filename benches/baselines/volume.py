"""The workloads of volumes and quantiles."""

import math
from collections.abc import Iterator
from functools import partial

import cupy
import cvcuda
import numpy as np
import torch
from cupyx.scipy import ndimage
from torch.nn import functional

from .masks import generate_mask
from .timing import UHD, Call, Comparison, Workload, compile_call, generate_noise

VOLUME = (384, 512, 512)


def list_workloads() -> Iterator[Workload]:
    yield "volume/dilate-ball7/bool", prepare_ball
    for dtype in ("f32", "f16"):
        yield f"volume/dilate-cube5/{dtype}", partial(prepare_cube, dtype)
        yield f"volume/trilinear-2x/{dtype}", partial(prepare_resize, (64,) * 4, (128,) * 3, dtype)
        yield (
            f"volume/resample/{dtype}",
            partial(prepare_resize, (1, *VOLUME), (480, 361, 361), dtype),
        )
        yield f"reduce/quantiles/{dtype}", partial(prepare_quantiles, dtype)
    yield "volume/upsample-argmax", prepare_argmax


def prepare_ball() -> Comparison:
    mask = generate_mask("volume")[0]
    z, y, x = np.ogrid[-3:4, -3:4, -3:4]
    ball = cupy.asarray(x * x + y * y + z * z <= 9)
    return Comparison(2 * mask.size, {"CuPy": lambda: ndimage.binary_dilation(mask, ball)})


def prepare_cube(dtype: str) -> Comparison:
    volume = cupy.from_dlpack(generate_noise(VOLUME, dtype))
    return Comparison(2 * volume.nbytes, {"CuPy": lambda: ndimage.grey_dilation(volume, (5, 5, 5))})


def prepare_resize(shape: tuple[int, ...], size: tuple[int, ...], dtype: str) -> Comparison:
    volumes = generate_noise(shape, dtype)
    wrapped = cvcuda.as_tensor(volumes[..., None], "NDHWC")

    def resize(batch: torch.Tensor) -> object:
        return functional.interpolate(batch, size, mode="trilinear")

    baselines: dict[str, Call] = {
        "PyTorch": lambda: resize(volumes[None]),
        "torch.compile": compile_call(resize, volumes[None]),
        "CV-CUDA": lambda: cvcuda.hq_resize(wrapped, size, interpolation=cvcuda.Interp.LINEAR),
    }
    output_bytes = shape[0] * math.prod(size) * volumes.element_size()
    return Comparison(volumes.nbytes + output_bytes, baselines)


def prepare_quantiles(dtype: str) -> Comparison:
    rows = generate_noise(UHD, dtype).flatten(1)
    ranks = [round(probability * rows.shape[1]) for probability in (0.01, 0.99)]
    return Comparison(rows.nbytes, {"PyTorch": lambda: rows.sort(1)[0][:, ranks]})


def prepare_argmax() -> Comparison:
    logits = generate_noise((1, 14, 128, 171, 171), "f16")

    def compute_labels(batch: torch.Tensor) -> object:
        return functional.interpolate(batch, VOLUME, mode="trilinear").argmax(1).to(torch.uint8)

    baselines = {"torch.compile": compile_call(compute_labels, logits)}
    return Comparison(logits.nbytes + math.prod(VOLUME), baselines)
