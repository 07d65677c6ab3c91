#!/usr/bin/env python3
"""Record ONNX Runtime's outputs for `detr.onnx` and `text_detector.onnx` in a directory.

For each network, it writes the inputs and the outputs to `NAME.safetensors` in that directory. The
names of the tensors are `CASE/in/I` and `CASE/out/I`. The cases differ in batch and image size.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps
from safetensors.numpy import save_file

Array = NDArray[Any]

PHOTOGRAPH_PATH = Path(__file__).parents[2] / "examples/cat.jpg"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def create_batch(image_count: int, width: int, height: int, has_text: bool) -> Array:
    """Return the photograph and, as a second image, its mirror image. The layout is NCHW."""
    photograph = Image.open(PHOTOGRAPH_PATH).convert("RGB").resize((width, height))
    images = [photograph, ImageOps.mirror(photograph)][:image_count]
    for index, image in enumerate(images if has_text else []):
        position = (10, 10 + 40 * index)
        ImageDraw.Draw(image).text(position, "Image kernels\nfor Burn", "white", font_size=20)
    pixels = np.stack([np.asarray(image) for image in images]).astype(np.float32) / 255
    return np.ascontiguousarray(
        ((pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION).transpose(0, 3, 1, 2)
    )


def record_network(model_path: Path, cases: list[list[Array]]) -> None:
    session = onnxruntime.InferenceSession(model_path)
    names = [port.name for port in session.get_inputs()]
    tensors: dict[str, Array] = {}
    for case, inputs in enumerate(cases):
        outputs = session.run(None, dict(zip(names, inputs, strict=True)))
        for direction, arrays in (("in", inputs), ("out", outputs)):
            tensors |= {f"{case}/{direction}/{index}": array for index, array in enumerate(arrays)}
    save_file(tensors, model_path.with_suffix(".safetensors"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory

    # The second image is marked as partly padding, so the outputs depend on the resized mask.
    masks = np.ones((2, 64, 64), np.int64)
    masks[1, 45:] = masks[1, :, 50:] = 0
    detr_cases = [
        [create_batch(1, 320, 240, has_text=False), masks[:1]],
        [create_batch(2, 171, 203, has_text=False), masks],
    ]
    record_network(directory / "detr.onnx", detr_cases)
    text_cases = [
        [create_batch(1, 320, 224, has_text=True)],
        [create_batch(2, 160, 128, has_text=True)],
    ]
    record_network(directory / "text_detector.onnx", text_cases)


if __name__ == "__main__":
    main()
