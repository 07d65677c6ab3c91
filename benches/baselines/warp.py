"""The `warp` workloads."""

import math
from collections.abc import Iterator
from functools import partial

import cvcuda
import numpy as np
import torch
from torch.nn.functional import affine_grid, grid_sample, interpolate
from torchvision.ops import roi_align

from .timing import TYPES, Comparison, Workload, compile_call, generate_noise, wrap_for_cvcuda

FRAMES = (32, 1080, 1920, 3)
COS, SIN = math.cos(math.radians(10)), math.sin(math.radians(10))
ROTATION = np.array(
    [[COS, -SIN, 960 - 960 * COS + 540 * SIN], [SIN, COS, 540 - 960 * SIN - 540 * COS]], np.float32
)


def list_workloads() -> Iterator[Workload]:
    for dtype in ("f32", "f16"):
        yield f"warp/affine/{dtype}", partial(prepare_affine, dtype)
        yield f"warp/grid-sample/{dtype}", partial(prepare_grid_sample, dtype)
        yield f"warp/roi-align/{dtype}", partial(prepare_roi_align, dtype)
    yield "warp/affine-rgb/u8", prepare_affine_rgb
    yield "warp/perspective-rgb/u8", prepare_perspective_rgb
    yield "warp/faces", prepare_faces


def prepare_affine(dtype: str) -> Comparison:
    """PyTorch gets a grid that is already computed."""
    images = generate_noise((32, 3, 1080, 1920), dtype)
    theta = torch.tensor([[COS, -SIN * 1080 / 1920, 0], [SIN * 1920 / 1080, COS, 0]], device="cuda")
    grid = affine_grid(theta.expand(32, 2, 3), list(images.shape), False).to(images.dtype)
    return Comparison(
        2 * images.nbytes,
        {
            "torch": partial(grid_sample, images, grid, align_corners=False),
            "cvcuda": partial(
                cvcuda.warp_affine, wrap_for_cvcuda(images), ROTATION, cvcuda.Interp.LINEAR
            ),
        },
    )


def prepare_affine_rgb() -> Comparison:
    frames = generate_noise(FRAMES, "u8")
    wrapped = cvcuda.as_tensor(frames, "NHWC")
    call = partial(cvcuda.warp_affine, wrapped, ROTATION, cvcuda.Interp.LINEAR)
    return Comparison(2 * frames.nbytes, {"cvcuda": call})


def prepare_perspective_rgb() -> Comparison:
    frames = generate_noise(FRAMES, "u8")
    call = partial(
        cvcuda.warp_perspective,
        cvcuda.as_tensor(frames, "NHWC"),
        np.vstack([ROTATION, [2e-5, 1e-5, 1]]).astype(np.float32),
        cvcuda.Interp.LINEAR,
        border_mode=cvcuda.Border.CONSTANT,
        border_value=[0],
    )
    return Comparison(2 * frames.nbytes, {"cvcuda": call})


def prepare_grid_sample(dtype: str) -> Comparison:
    features = generate_noise((16, 128, 128, 256), dtype)
    theta = torch.eye(2, 3, device="cuda").expand(16, 2, 3)
    flow = interpolate(torch.randn(16, 2, 8, 16, device="cuda") * 0.05, (128, 256), mode="bilinear")
    grid = affine_grid(theta, list(features.shape), False) + flow.permute(0, 2, 3, 1)
    grid = grid.to(TYPES[dtype])

    def sample(images: torch.Tensor) -> torch.Tensor:
        return grid_sample(images, grid, align_corners=False)

    return Comparison(
        2 * features.nbytes + grid.nbytes,
        {"torch": partial(sample, features), "torch.compile": compile_call(sample, features)},
    )


def prepare_faces() -> Comparison:
    """32 squares in each frame, 80 to 240 pixels wide, and rotated by up to half a radian."""
    frames = generate_noise(FRAMES, "u8")
    side, angle, x, y = torch.rand(4, 1024, device="cuda")
    cos, sin = (80 + 160 * side) * (angle - 0.5).cos(), (80 + 160 * side) * (angle - 0.5).sin()
    values = [cos / 1920, -sin / 1920, 1.4 * x - 0.7, sin / 1080, cos / 1080, 1.4 * y - 0.7]
    theta = torch.stack(values, 1).view(1024, 2, 3)

    def align_faces(images: torch.Tensor) -> torch.Tensor:
        grid = affine_grid(theta, [1024, 3, 112, 112], False).reshape(32, 32 * 112, 112, 2)
        faces = grid_sample(images.permute(0, 3, 1, 2).float(), grid, align_corners=False)
        faces = faces.view(32, 3, 32, 112, 112).transpose(1, 2) / 127.5 - 1
        return faces.half().reshape(1024, 3, 112, 112)

    return Comparison(
        1024 * 3 * (160 * 160 + 2 * 112 * 112),
        {"torch": partial(align_faces, frames), "torch.compile": compile_call(align_faces, frames)},
    )


def prepare_roi_align(dtype: str) -> Comparison:
    """The boxes cover about half of the features."""
    features = generate_noise((4, 256, 200, 336), dtype)
    corners, sides = torch.rand(2, 4000, 2, device="cuda")
    indices = torch.arange(4000, device="cuda")[:, None] // 1000
    boxes = torch.cat([indices, 160 * corners, 160 * corners + 4 + 24 * sides], 1)
    call = partial(roi_align, features, boxes.to(features.dtype), 7, 1.0, 2, True)
    value_count = features.numel() // 2 + 4000 * 256 * 49
    return Comparison(value_count * features.element_size(), {"torchvision": call})
