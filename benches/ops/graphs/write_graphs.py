#!/usr/bin/env python3
"""Write the sweep's graphs beside this script. Each is one node, for any type and size."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper


def write_graph(
    name: str, op: str, inputs: list[NDArray[np.generic] | None], **attributes: object
) -> None:
    named = [
        (f"c{index}" if values is not None else "", values) for index, values in enumerate(inputs)
    ]
    node = helper.make_node(op, ["x", *(name for name, _ in named)], ["y"])
    node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    constants = [numpy_helper.from_array(values, name) for name, values in named if name]
    ports = [[helper.make_tensor_value_info(port, 0, None)] for port in "xy"]
    graph = helper.make_graph([node], name, ports[0], ports[1], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, Path(__file__).with_name(f"{name}.onnx"))


for name, scale, mode in ("shrink", 0.3, "linear"), ("enlarge", 1.5, "cubic"):
    scales = np.array([1, 1, scale, scale], np.float32)
    write_graph(name, "Resize", [None, scales], mode=mode, antialias=1)
write_graph("nearest", "Resize", [None, np.array([1, 1, 1.5, 1.5], np.float32)], mode="nearest")
write_graph("dilate", "MaxPool", [], kernel_shape=[5, 5], pads=[2] * 4)
write_graph("mean", "ReduceMean", [np.array([2, 3])])
write_graph("to-row", "ReduceMax", [np.array([2])])
write_graph("to-column", "ReduceMean", [np.array([3])])
