"""The workloads of morphology. NPP and CuPy have no f16, and PyTorch's pooling no u8."""

from collections.abc import Iterator
from functools import partial

import cupy
import cvcuda
import torch
from cupyx.scipy import ndimage
from torch.nn.functional import max_pool2d

from . import npp
from .timing import UHD, Call, Comparison, Workload, compile_call, generate_noise, wrap_for_cvcuda

ELEMENT_SIDES = (3, 5, 7, 11, 15, 21, 31, 43, 63, 79, 101, 151)


def list_workloads() -> Iterator[Workload]:
    for dtype in ("f32", "f16", "u8"):
        for side in (3, 15, 63):
            yield f"morph/dilate-rect{side}/{dtype}", partial(prepare_rect, side, dtype)
        yield f"morph/open-rect5/{dtype}", partial(prepare_opening, dtype)
        for side in (7, 31) if dtype != "f16" else ():
            yield f"morph/dilate-disc{side}/{dtype}", partial(prepare_disc, side, dtype)
    for dtype in ("f32", "f16"):
        for side in (3, 15):
            yield f"backward/dilate-rect{side}/{dtype}", partial(prepare_backward, side, dtype)
    for side in ELEMENT_SIDES:
        yield f"sides/rect{side}/f32", partial(prepare_rect, side, "f32", includes_slow=False)
        yield f"sides/disc{side}/f32", partial(prepare_disc, side, "f32", includes_slow=False)


def prepare_rect(side: int, dtype: str, includes_slow: bool = True) -> Comparison:
    images = generate_noise(UHD, dtype)
    wrapped, array, half = wrap_for_cvcuda(images), cupy.from_dlpack(images), side // 2

    def dilate(wrapped: cvcuda.Tensor, size: tuple[int, int]) -> cvcuda.Tensor:
        return cvcuda.morphology(wrapped, cvcuda.MorphologyType.DILATE, size, (-1, -1))

    def pool() -> torch.Tensor:
        return max_pool2d(max_pool2d(images, (1, side), 1, (0, half)), (side, 1), 1, (half, 0))

    baselines: dict[str, Call] = {
        "CV-CUDA in two passes": lambda: dilate(dilate(wrapped, (side, 1)), (1, side))
    }
    if side <= 15:
        baselines["CV-CUDA"] = lambda: dilate(wrapped, (side, side))
    if dtype != "f16":
        baselines["NPP in two passes"] = lambda: npp.maximum(npp.maximum(images, side, 1), 1, side)
        if side <= 15:
            baselines["NPP"] = lambda: npp.maximum(images, side, side)
        if includes_slow:
            baselines["CuPy"] = lambda: ndimage.grey_dilation(array, (1, 1, side, side))
    if dtype != "u8" and includes_slow:
        baselines["PyTorch in two passes"] = pool
        if side == 3:
            baselines["torch.compile"] = compile_call(
                lambda images: max_pool2d(images, 3, 1, 1), images
            )
    return Comparison(2 * images.nbytes, baselines)


def prepare_backward(side: int, dtype: str) -> Comparison:
    images, half = generate_noise(UHD, dtype).requires_grad_(), side // 2
    if side == 3:
        output = max_pool2d(images, side, 1, half)
    else:
        output = max_pool2d(max_pool2d(images, (1, side), 1, (0, half)), (side, 1), 1, (half, 0))
    gradient = torch.rand_like(output)
    return Comparison(
        3 * images.nbytes,
        {"PyTorch": lambda: torch.autograd.grad(output, images, gradient, retain_graph=True)},
    )


def prepare_opening(dtype: str) -> Comparison:
    images = generate_noise(UHD, dtype)
    wrapped, scratch = wrap_for_cvcuda(images), wrap_for_cvcuda(torch.empty_like(images))
    kind, array = cvcuda.MorphologyType.OPEN, cupy.from_dlpack(images)
    baselines: dict[str, Call] = {
        "CV-CUDA": lambda: cvcuda.morphology(wrapped, kind, (5, 5), (-1, -1), workspace=scratch)
    }
    if dtype != "f16":
        baselines["CuPy"] = lambda: ndimage.grey_opening(array, (1, 1, 5, 5))
    return Comparison(2 * images.nbytes, baselines)


def prepare_disc(side: int, dtype: str, includes_slow: bool = True) -> Comparison:
    images = generate_noise(UHD, dtype)
    squares = (torch.arange(side, device="cuda") - side // 2) ** 2
    element = (squares[:, None] + squares <= (side // 2) ** 2).to(torch.uint8)
    array, footprint = cupy.from_dlpack(images), cupy.from_dlpack(element)[None, None] > 0
    baselines: dict[str, Call] = {"NPP": lambda: npp.dilate(images, element)}
    if includes_slow:
        baselines["CuPy"] = lambda: ndimage.grey_dilation(array, footprint=footprint)
    return Comparison(2 * images.nbytes, baselines)
