"""The workloads of labeling and distances.

CV-CUDA has no 8-connectivity and does not number its labels, and CuPy measures no regions. So
each does less than the workload.
"""

from collections.abc import Iterator
from functools import partial

import cupy
import cvcuda
import numpy as np
import torch
from cupyx.scipy import ndimage

from .timing import UHD, Call, Comparison, Workload, generate_noise, wrap_for_cvcuda

# The shape, the sigma of the blur on each axis, and the share of the foreground.
MASKS: dict[str, tuple[tuple[int, ...], tuple[int, ...], float]] = {
    "blobs": (UHD, (0, 0, 8, 8), 0.3),
    "noise": (UHD, (0, 0, 0, 0), 0.5),
    "text": ((32, 1, 736, 1280), (0, 0, 3, 12), 0.1),
    "volume": ((1, 384, 512, 512), (0, 4, 4, 4), 0.2),
}
# A byte is read and four are written for each pixel.
BYTES_PER_PIXEL = 5


def list_workloads() -> Iterator[Workload]:
    for name in ("blobs", "noise", "text"):
        yield f"label/{name}", partial(prepare_labels, name)
    yield "volume/label", prepare_volume_labels
    yield "distance/euclidean", partial(prepare_distances, "blobs")
    yield "volume/distance", partial(prepare_distances, "volume")


def generate_mask(name: str) -> cupy.ndarray:
    shape, sigmas, share = MASKS[name]
    smooth = ndimage.gaussian_filter(cupy.from_dlpack(generate_noise(shape, "f32")), sigmas)
    return (smooth > cupy.quantile(smooth.ravel()[::97], 1 - share)).astype("uint8")


def prepare_labels(name: str) -> Comparison:
    mask = generate_mask(name)
    wrapped = wrap_for_cvcuda(torch.from_dlpack(mask))
    background = cvcuda.as_tensor(torch.zeros(len(mask), dtype=torch.uint8, device="cuda"), "N")
    within_image = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
    baselines: dict[str, Call] = {
        "CuPy": lambda: ndimage.label(mask[:, 0], within_image),
        "CV-CUDA, 4-connected": lambda: cvcuda.label(
            wrapped, cvcuda.ConnectivityType.CONNECTIVITY_4_2D, bg_label=background
        ),
    }
    return Comparison(BYTES_PER_PIXEL * mask.size, baselines)


def prepare_volume_labels() -> Comparison:
    mask = generate_mask("volume")[0]
    return Comparison(BYTES_PER_PIXEL * mask.size, {"CuPy": lambda: ndimage.label(mask)})


def prepare_distances(name: str) -> Comparison:
    masks = generate_mask(name)

    def transform() -> object:
        images = (mask.squeeze() for mask in masks)
        return [ndimage.distance_transform_edt(mask, float64_distances=False) for mask in images]

    return Comparison(BYTES_PER_PIXEL * masks.size, {"CuPy": transform})
