"""NPP, through ctypes. OpenCV's CUDA morphology runs on it."""

import ctypes as c

import torch

REPLICATE = 2
TYPES = {torch.uint8: "8u", torch.float32: "32f"}
LIBRARIES = {name: c.CDLL(f"libnpp{name}.so") for name in ("im", "if", "ist")}


class Pair(c.Structure):
    _fields_ = [("x", c.c_int), ("y", c.c_int)]


class Context(c.Structure):
    _fields_ = [
        ("stream", c.c_void_p),
        ("device", c.c_int),
        ("processors", c.c_int),
        ("threads_per_processor", c.c_int),
        ("threads_per_block", c.c_int),
        ("shared", c.c_size_t),
        ("major", c.c_int),
        ("minor", c.c_int),
        ("flags", c.c_uint),
        ("reserved", c.c_int),
    ]


GPU = torch.cuda.get_device_properties(0)
CONTEXT = Context(None, 0, GPU.multi_processor_count, 2048, 1024, 49152, GPU.major, GPU.minor, 0, 0)


def check_status(status: int) -> None:
    if status:
        raise RuntimeError(f"NPP status {status}")


def get_pointer_and_pitch(image: torch.Tensor) -> tuple[c.c_void_p, int]:
    return c.c_void_p(image.data_ptr()), image.stride(0) * image.element_size()


def apply_window_filter(
    library: str, name: str, images: torch.Tensor, *window: object
) -> torch.Tensor:
    result, size = torch.empty_like(images), Pair(images.shape[3], images.shape[2])
    function = getattr(LIBRARIES[library], f"nppi{name}Border_{TYPES[images.dtype]}_C1R_Ctx")
    for source, target in zip(images[:, 0], result[:, 0], strict=True):
        status = function(
            *get_pointer_and_pitch(source),
            size,
            Pair(0, 0),
            *get_pointer_and_pitch(target),
            size,
            *window,
            REPLICATE,
            CONTEXT,
        )
        check_status(status)
    return result


def dilate(images: torch.Tensor, element: torch.Tensor) -> torch.Tensor:
    side = element.shape[-1]
    window = c.c_void_p(element.data_ptr()), Pair(side, side), Pair(side // 2, side // 2)
    return apply_window_filter("im", "Dilate", images, *window)


def maximum(images: torch.Tensor, width: int, height: int) -> torch.Tensor:
    if (width, height) == (3, 3):
        return apply_window_filter("im", "Dilate3x3", images)
    window = Pair(width, height), Pair(width // 2, height // 2)
    return apply_window_filter("if", "FilterMax", images, *window)


def integral(images: torch.Tensor) -> torch.Tensor:
    count, _, height, width = images.shape
    tables = images.new_empty((count, height + 1, width + 1), dtype=torch.int32)
    function = LIBRARIES["ist"].nppiIntegral_8u32s_C1R_Ctx
    for source, target in zip(images[:, 0], tables, strict=True):
        check_status(
            function(
                *get_pointer_and_pitch(source),
                *get_pointer_and_pitch(target),
                Pair(width, height),
                0,
                CONTEXT,
            )
        )
    return tables
