#!/usr/bin/env python3
"""Write the sample graphs to this script's directory."""

from pathlib import Path

import onnx
import onnx.parser
import torch
from torchvision.transforms import v2

SCRIPT_DIRECTORY = Path(__file__).parent
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

RESNET = """
<ir_version: 8, opset_import: ["" : 18, "local" : 1]>
resnet_preprocess (seq(uint8[?, ?, 3]) images) => (float[N, 3, 224, 224] batch) {
    batch = local.preprocess(images)
}

<domain: "local", opset_import: ["" : 18]>
preprocess (frames) => (batch) {
    prepared = SequenceMap <body = prepare (uint8[?, ?, 3] frame) => (float[3, 224, 224] planes) {
        cover = Constant <value = int64[2] {256, 256}> ()
        resized = Resize <
            mode = "linear", antialias = 1, axes = [0, 1], keep_aspect_ratio_policy = "not_smaller"
        > (frame, , , cover)
        size = Constant <value = int64[2] {224, 224}> ()
        cropped = CenterCropPad <axes = [0, 1]> (resized, size)
        levels = Cast <to = 1> (cropped)
        mean = Constant <value = float[3] {123.675, 116.28, 103.53}> ()
        centred = Sub(levels, mean)
        deviation = Constant <value = float[3] {58.395, 57.12, 57.375}> ()
        normalised = Div(centred, deviation)
        planes = Transpose <perm = [2, 0, 1]> (normalised)
    }> (frames)
    batch = ConcatFromSequence <axis = 0, new_axis = 1> (prepared)
}
"""

LETTERBOX = """
<ir_version: 8, opset_import: ["" : 18]>
letterbox (uint8[H, W, 3] image) => (float[1, 3, 640, 640] batch, float scale, int64[2] corner)
<
    int64[2] canvas = {640, 640}, int64[2] sides = {0, 1}, int64[1] first = {0},
    int64 two = {2}, float grey = {114}, float white = {255}
>
{
    size = Shape <end = 2> (image)
    extent = Cast <to = 1> (size)
    bounds = Cast <to = 1> (canvas)
    scales = Div(bounds, extent)
    scale = ReduceMin <keepdims = 0> (scales)
    exact = Mul(extent, scale)
    rounded = Round(exact)
    fitted = Cast <to = 7> (rounded)
    margin = Sub(canvas, fitted)
    corner = Div(margin, two)
    after = Sub(margin, corner)
    pads = Concat <axis = 0> (corner, after)

    levels = Cast <to = 1> (image)
    resized = Resize <mode = "linear", axes = [0, 1]> (levels, , , fitted)
    padded = Pad(resized, pads, grey, sides)
    scaled = Div(padded, white)
    planes = Transpose <perm = [2, 0, 1]> (scaled)
    batch = Unsqueeze(planes, first)
}
"""


def save_text_model(name: str, text: str) -> None:
    model = onnx.parser.parse_model(text)
    onnx.checker.check_model(model)
    onnx.save(model, SCRIPT_DIRECTORY / f"{name}.onnx")


def export_module(module: torch.nn.Module, example: torch.Tensor, path: Path) -> None:
    dynamic_axes = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    program = torch.onnx.export(
        module.eval(),
        (example,),
        input_names=["images"],
        dynamic_shapes=(dynamic_axes,),
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    # The metadata holds stack traces, with the paths of the machine that ran the export.
    for node in model.graph.node:
        del node.metadata_props[:]
    onnx.save(model, path)


class Pyramid(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A three-level feature pyramid whose resizes burn-onnx alone rejects or miscomputes."""

    def __init__(self) -> None:
        super().__init__()
        self.down = torch.nn.ModuleList(torch.nn.Conv2d(n, 4, 3, 2, 1) for n in (3, 4, 4))
        self.head = torch.nn.Conv2d(4, 2, 3, padding=1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        resize = torch.nn.functional.interpolate
        fine = self.down[0](resize(images, scale_factor=0.5, mode="bilinear", antialias=True))
        middle = self.down[1](fine.relu())
        coarse = self.down[2](middle.relu())
        middle = middle + resize(coarse, middle.shape[2:], mode="nearest")
        fine = fine + resize(middle, fine.shape[2:], mode="bicubic")
        return resize(self.head(fine), scale_factor=2, mode="bilinear", align_corners=True)


if __name__ == "__main__":
    save_text_model("resnet_preprocess", RESNET)
    save_text_model("letterbox", LETTERBOX)
    steps = [
        v2.ToDtype(torch.float32, scale=True),
        v2.Resize((256, 256)),
        v2.CenterCrop(224),
        v2.Normalize(MEAN, STD),
    ]
    frames = torch.zeros(1, 3, 480, 640, dtype=torch.uint8)
    export_module(torch.nn.Sequential(*steps), frames, SCRIPT_DIRECTORY / "torchvision.onnx")
    torch.manual_seed(0)
    export_module(
        Pyramid(),
        torch.zeros(1, 3, 96, 128),
        SCRIPT_DIRECTORY / "../../examples/pyramid/pyramid.onnx",
    )
