"""The `resize` and `pipeline` workloads."""

from collections.abc import Iterator
from functools import partial

import cvcuda
import torch
from torch.nn.functional import interpolate, pad

from .timing import Call, Comparison, Workload, compile_call, generate_noise, wrap_for_cvcuda

FRAMES = (32, 1080, 1920, 3)
FILTERS = {
    "nearest": cvcuda.Interp.NEAREST,
    "bilinear": cvcuda.Interp.LINEAR,
    "bicubic": cvcuda.Interp.CUBIC,
}
RESIZES = {
    "nearest-2x": ((16, 256, 80, 80), (160, 160)),
    "bilinear-2x": ((16, 64, 256, 256), (512, 512)),
    "bilinear-8x": ((8, 19, 128, 256), (1024, 2048)),
    "bilinear-odd": ((16, 21, 333, 517), (479, 641)),
    "bicubic-2x": ((8, 3, 1080, 1920), (2160, 3840)),
    "bilinear-aa": ((32, 3, 1080, 1920), (224, 224)),
    "bicubic-aa": ((32, 3, 1080, 1920), (518, 518)),
}


def list_workloads() -> Iterator[Workload]:
    for name in RESIZES:
        for dtype in ("f32", "f16"):
            yield f"resize/{name}/{dtype}", partial(prepare_resize, name, dtype)
    yield "pipeline/classify", prepare_classify
    yield "pipeline/letterbox", prepare_letterbox


def prepare_resize(name: str, dtype: str) -> Comparison:
    shape, size = RESIZES[name]
    mode, antialias = name.split("-")[0], name.endswith("-aa")
    images = generate_noise(shape, dtype)
    interleaved = images.contiguous(memory_format=torch.channels_last)
    wrapped, count, interpolation = wrap_for_cvcuda(images), shape[0] * shape[1], FILTERS[mode]
    op = partial(interpolate, size=size, mode=mode, antialias=antialias)
    baselines: dict[str, Call] = {
        "PyTorch": lambda: op(images),
        "PyTorch NHWC": lambda: op(interleaved),
        "CV-CUDA HQ": lambda: cvcuda.hq_resize(
            wrapped, size, antialias=antialias, interpolation=interpolation
        ),
    }
    if not antialias:
        baselines["torch.compile"] = compile_call(lambda images: op(images), images)
        baselines["CV-CUDA"] = lambda: cvcuda.resize(wrapped, (count, *size, 1), interpolation)
    return Comparison(images.nbytes + count * size[0] * size[1] * images.element_size(), baselines)


def prepare_classify() -> Comparison:
    frames = generate_noise(FRAMES, "u8")
    wrapped = cvcuda.as_tensor(frames, "NHWC")
    mean, std = torch.rand(2, 1, 3, 1, 1, device="cuda") + 0.1

    def crop_and_normalize(resized: torch.Tensor) -> torch.Tensor:
        return ((resized[:, :, 16:240, 115:339] / 255 - mean) / std).half()

    def run_torch(frames: torch.Tensor) -> torch.Tensor:
        planar = frames.permute(0, 3, 1, 2).float()
        return crop_and_normalize(interpolate(planar, (256, 455), mode="bilinear", antialias=True))

    def run_cvcuda() -> torch.Tensor:
        interpolation = FILTERS["bilinear"]
        resized = cvcuda.hq_resize(wrapped, (256, 455), antialias=True, interpolation=interpolation)
        return crop_and_normalize(
            torch.as_tensor(resized.cuda(), device="cuda").permute(0, 3, 1, 2)
        )

    baselines = {
        "PyTorch": lambda: run_torch(frames),
        "torch.compile": compile_call(run_torch, frames),
        "CV-CUDA HQ": run_cvcuda,
    }
    # The crop needs a square of 945 source pixels.
    return Comparison(32 * 3 * (945 * 945 + 2 * 224 * 224), baselines)


def prepare_letterbox() -> Comparison:
    frames = generate_noise(FRAMES, "u8")
    wrapped = cvcuda.as_tensor(frames, "NHWC")
    padding = (0, 0, 140, 140)

    def run_torch(frames: torch.Tensor) -> torch.Tensor:
        resized = interpolate(frames.permute(0, 3, 1, 2).float(), (360, 640), mode="bilinear")
        return (pad(resized, padding, value=114) / 255).half()

    def run_cvcuda() -> torch.Tensor:
        resized = cvcuda.resize_crop_convert_reformat(
            wrapped,
            (640, 360),
            FILTERS["bilinear"],
            cvcuda.RectI(0, 0, 640, 360),
            layout="NCHW",
            data_type=cvcuda.Type.F32,
            scale=1 / 255,
        )
        return pad(torch.as_tensor(resized.cuda(), device="cuda").half(), padding, value=114 / 255)

    baselines = {
        "PyTorch": lambda: run_torch(frames),
        "torch.compile": compile_call(run_torch, frames),
        "CV-CUDA": run_cvcuda,
    }
    # One source row in three has a weight.
    return Comparison(frames.nbytes / 3 + 32 * 3 * 640 * 640 * 2, baselines)
