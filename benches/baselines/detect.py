"""The `detect` workloads."""

from collections.abc import Iterator
from functools import partial

import torch
from torch.nn.functional import interpolate
from torchvision.ops import nms

from .timing import Comparison, Workload, compile_call

ANCHOR_COUNT = 8400
FRAME_SIZE = (1080, 1920)


def list_workloads() -> Iterator[Workload]:
    for image_count in (1, 32):
        yield f"detect/yolo-nms-{image_count}", partial(prepare_yolo, image_count)
    yield "detect/overlapping-30000", prepare_overlapping_boxes
    yield "detect/instance-masks", prepare_instance_masks
    yield "detect/top-300", partial(prepare_top_k, (32, ANCHOR_COUNT), 300)
    yield "detect/sort-million", partial(prepare_top_k, (1, 1 << 20), 1 << 20)


def generate_uniform(*shape: int) -> torch.Tensor:
    return torch.rand(shape, device="cuda")


def to_corners(boxes: torch.Tensor) -> torch.Tensor:
    centers, sizes = boxes.chunk(2, -1)
    return torch.cat([centers - sizes / 2, centers + sizes / 2], -1)


def generate_boxes(count: int) -> torch.Tensor:
    lows, extents = torch.tensor([[190, 190, 40, 40], [1500, 700, 340, 340]], device="cuda")
    return to_corners((lows + extents * generate_uniform(count, 4)).floor())


def generate_yolo_output(image_count: int) -> torch.Tensor:
    """60 objects in each image, with 12 jittered candidates each above 0.25."""
    output = 0.05 * generate_uniform(image_count, 84, ANCHOR_COUNT)
    output[:, :4] = 600 * generate_uniform(image_count, 4, ANCHOR_COUNT)
    extents = torch.tensor([[640], [640], [150], [150]], device="cuda")
    candidates = (10 + extents * generate_uniform(image_count, 4, 60)).repeat(1, 1, 12)
    anchors = torch.randperm(ANCHOR_COUNT, device="cuda")[:720]
    classes = torch.randint(80, (60,), device="cuda").repeat(12)
    output[:, :4, anchors] = candidates + 2 * torch.randn_like(candidates)
    output[:, 4 + classes, anchors] = 0.3 + 0.7 * generate_uniform(image_count, 720)
    return output.half()


def suppress_yolo(output: torch.Tensor) -> object:
    """One call of `nms` for all images and classes, which offsets keep apart."""
    scores, classes = output[:, 4:].max(1)
    images, anchors = (scores > 0.25).nonzero(as_tuple=True)
    boxes = to_corners(output[images, :4, anchors].float())
    scores, classes = scores[images, anchors].float(), classes[images, anchors]
    kept = nms(boxes + 2048.0 * torch.stack([images, classes] * 2, 1), scores, 0.7)
    return boxes[kept], scores[kept], classes[kept], images[kept]


def prepare_yolo(image_count: int) -> Comparison:
    output = generate_yolo_output(image_count)
    return Comparison(
        output.nbytes,
        {
            "torchvision": lambda: suppress_yolo(output),
            "torchvision, by image": lambda: [suppress_yolo(image[None]) for image in output],
        },
    )


def prepare_overlapping_boxes() -> Comparison:
    boxes, scores = generate_boxes(30_000), generate_uniform(30_000)
    return Comparison(
        boxes.nbytes + scores.nbytes, {"torchvision": lambda: nms(boxes, scores, 0.5)}
    )


def prepare_instance_masks() -> Comparison:
    prototypes = torch.randn(32, 96, 160, device="cuda").half()
    coefficients, boxes = torch.randn(100, 32, device="cuda").half(), generate_boxes(100)

    def paste_masks(prototypes: torch.Tensor) -> torch.Tensor:
        masks = (coefficients @ prototypes.flatten(1)).view(1, 100, 96, 160)
        logits = interpolate(masks, FRAME_SIZE, mode="bilinear")[0]
        left, top, right, bottom = boxes[:, :, None, None].unbind(1)
        y, x = (torch.arange(side, device="cuda") for side in FRAME_SIZE)
        return (
            (logits > 0) & (x >= left) & (x < right) & (y[:, None] >= top) & (y[:, None] < bottom)
        )

    return Comparison(
        100 * FRAME_SIZE[0] * FRAME_SIZE[1],
        {
            "PyTorch": lambda: paste_masks(prototypes),
            "torch.compile": compile_call(paste_masks, prototypes),
        },
    )


def prepare_top_k(shape: tuple[int, int], k: int) -> Comparison:
    values = generate_uniform(*shape)
    return Comparison(
        values.nbytes + 8 * shape[0] * k,
        {
            "PyTorch topk": lambda: values.topk(k),
            "PyTorch sort": lambda: values.sort(stable=True, descending=True),
        },
    )
