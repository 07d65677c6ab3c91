#!/usr/bin/env python3
"""Time OpenCV on the CPU workloads: microseconds per call, in the median of ten batches."""

import statistics
import timeit
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray


def create_square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)


def create_disc(side: int) -> NDArray[np.uint8]:
    squares = (np.arange(side) - side // 2) ** 2
    return np.array(squares[:, None] + squares <= (side // 2) ** 2, np.uint8)


ROTATION = cv2.getRotationMatrix2D((1920, 1080), -10, 1)
WORKLOADS = {
    "dilate-rect3": (cv2.MORPH_DILATE, create_square(3)),
    "dilate-rect15": (cv2.MORPH_DILATE, create_square(15)),
    "dilate-rect63": (cv2.MORPH_DILATE, create_square(63)),
    "open-rect5": (cv2.MORPH_OPEN, create_square(5)),
    "dilate-disc7": (cv2.MORPH_DILATE, create_disc(7)),
    "dilate-disc31": (cv2.MORPH_DILATE, create_disc(31)),
}


def list_calls(image: NDArray[np.generic], range_end: int) -> dict[str, Callable[[], object]]:
    morphology = {
        f"cpu-morph/{name}": partial(cv2.morphologyEx, image, operation, element)
        for name, (operation, element) in WORKLOADS.items()
    }

    def map_channels(op: Callable[[NDArray[np.generic]], object]) -> Callable[[], object]:
        if image.ndim == 2:
            return partial(op, image)
        return lambda: [op(channel) for channel in cv2.split(image)]

    def compute_histograms() -> object:
        channels = range(image.size // (2160 * 3840))
        return [
            cv2.calcHist([image], [channel], None, [256], [0, range_end]) for channel in channels
        ]

    return {
        **morphology,
        "cpu-warp/affine": partial(cv2.warpAffine, image, ROTATION, (3840, 2160)),
        "cpu-reduce/sum": partial(cv2.sumElems, image),
        "cpu-reduce/minmax-loc": map_channels(cv2.minMaxLoc),
        "cpu-reduce/count-nonzero": map_channels(cv2.countNonZero),
        "cpu-reduce/to-row": partial(cv2.reduce, image, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F),
        "cpu-reduce/to-column": partial(cv2.reduce, image, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F),
        "cpu-reduce/histogram256": compute_histograms,
        "cpu-reduce/integral": partial(cv2.integral, image),
    }


def run_letterbox(frame: NDArray[np.generic], to_rgb: int | None) -> object:
    def resize_and_pad() -> NDArray[np.generic]:
        small = cv2.resize(frame if to_rgb is None else cv2.cvtColor(frame, to_rgb), (640, 360))
        return np.asarray(cv2.copyMakeBorder(small, 140, 140, 0, 0, cv2.BORDER_CONSTANT))

    return cv2.dnn.blobFromImages([resize_and_pad() for _ in range(32)], 1 / 255)


def print_time(name: str, call: Callable[[], object]) -> None:
    seconds = statistics.median(timeit.repeat(call, number=3, repeat=10)) / 3
    print(f"{name} {seconds * 1e6:.0f}")


rng = np.random.default_rng(0)
floats = rng.random((2160, 3840), np.float32)
for dtype, image, range_end in (
    ("f32", floats, 1),
    ("u8", rng.integers(256, size=(2160, 3840), dtype=np.uint8), 256),
    ("rgb", rng.integers(256, size=(2160, 3840, 3), dtype=np.uint8), 256),
):
    for name, call in list_calls(image, range_end).items():
        print_time(f"{name}/{dtype}", call)
print_time("cpu-blur/sigma1.5/f32", partial(cv2.GaussianBlur, floats, (13, 13), 1.5))
smooth = cv2.GaussianBlur(floats, (65, 65), 8)
blobs = np.array(smooth > np.quantile(smooth, 0.7), np.uint8)
for name, mask in (("blobs", blobs), ("noise", np.array(floats > 0.5, np.uint8))):
    print_time(f"cpu-label/{name}", partial(cv2.connectedComponentsWithStats, mask))
transform_exactly = partial(cv2.distanceTransform, blobs, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
print_time("cpu-distance/euclidean", transform_exactly)
print_time("cpu-distance/dilate-disc151", partial(cv2.dilate, blobs, create_disc(151)))
for name, shape, to_rgb in (
    ("rgb", (1080, 1920, 3), None),
    ("nv12", (1620, 1920), cv2.COLOR_YUV2RGB_NV12),
    ("i420", (1620, 1920), cv2.COLOR_YUV2RGB_I420),
    ("bgra", (1080, 1920, 4), cv2.COLOR_BGRA2RGB),
    ("grey", (1080, 1920), cv2.COLOR_GRAY2RGB),
):
    frame = rng.integers(256, size=shape, dtype=np.uint8)
    print_time(f"frames/letterbox/{name}", partial(run_letterbox, frame, to_rgb))
