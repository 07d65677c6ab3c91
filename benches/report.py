#!/usr/bin/env python3
"""Generate the tables of docs/benchmarks.md from benchmark output.

docs/performance.md has the commands that write the input files.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

Times = dict[str, float]
Row = dict[str, str]

BENCHER_LINE = re.compile(r"^test (\S+) \.\.\. .*?bench: +([\d,]+) ns/iter", re.M | re.S)
SWEEP_LINE = re.compile(r"^ *([\d.]+) × bound +\d+ µs  (\S+)/(\S+)/(\S+)/method$", re.M)
LATENCY_LINE = re.compile(r"^(\S+): first call (\d+) µs, new size (\d+) µs, known size (\d+)", re.M)
DTYPES = ("f32", "f16", "u8", "bool", "rgb")

# A group is the first part of a workload's id.
GROUP_TITLES = {
    "resize": "Resize",
    "backend": "Burn's ops after `register_kernels`",
    "fused": "Pairs of ops in one launch",
    "pipeline": "Preprocessing and labels",
    "processor": "Image processors of transformers",
    "frames": "Frame formats, crops and uploads",
    "morph": "Morphology",
    "sides": "Morphology by element size",
    "reduce": "Reductions and integral images",
    "dtypes": "bf16, f64 and u16 beside f16",
    "label": "Connected components, with areas and boxes",
    "distance": "Distance transform",
    "volume": "Volumes",
    "large": "Large elements",
    "warp": "Warps, grid sampling and RoIAlign",
    "levelset": "Level set, 100 iterations",
    "surf": "SURF",
    "detect": "Detection, top-k and sort",
    "onnx": "ONNX graphs",
    "small": "Small calls",
    "other": "Resize and preprocessing of other inputs",
    "other-morph": "Morphology of other inputs",
    "other-warp": "Warps of other inputs",
    "other-reduce": "Reductions of other inputs",
    "other-label": "Components and regions of other inputs",
    "other-distance": "Distances of other inputs",
}


def read_optional(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def parse_bencher(text: str) -> Times:
    return {name: int(ns.replace(",", "")) / 1000 for name, ns in BENCHER_LINE.findall(text)}


def format_time(microseconds: float | None) -> str:
    return "" if microseconds is None else f"{microseconds:,.0f}"


def format_table(title: str, rows: list[Row]) -> str:
    """A section with a Markdown table, without its empty columns. Empty if there are no rows."""
    if not rows:
        return ""
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [name for name in names if any(row.get(name) for row in rows)]
    lines = [columns, ["---"] + ["--:"] * (len(columns) - 1)]
    lines += [[row.get(name, "") for name in columns] for row in rows]
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def describe_baseline(time: float | None, baselines: Times) -> Row:
    if not baselines:
        return {"Fastest other library": "", "Speed-up": ""}
    library = min(baselines, key=lambda name: baselines[name])
    return {
        "Fastest other library": f"{format_time(baselines[library])} ({library})",
        "Speed-up": f"{baselines[library] / time:.2f}" if time else "",
    }


def merge_dtypes(rows: list[Row]) -> list[Row]:
    """One row for each workload, with a column for each dtype and device."""
    merged: dict[str, Row] = {}
    for row in rows:
        name, _, dtype = row["Workload"].strip("`").rpartition("/")
        if dtype not in DTYPES:
            name, dtype = row["Workload"].strip("`"), ""
        cells = {f"{device} {dtype}".strip(): row[device] for device in ("CUDA", "wgpu")}
        merged.setdefault(name, {"Workload": f"`{name}`"}).update(cells)
    return list(merged.values())


def format_gpu_tables(directory: Path) -> str:
    cuda, wgpu = (parse_bencher(read_optional(directory / f"{n}.txt")) for n in ("cuda", "wgpu"))
    records = map(json.loads, read_optional(directory / "baselines.jsonl").splitlines())
    baselines: dict[str, Times] = {record.pop("id"): record for record in records}
    groups: dict[str, list[Row]] = defaultdict(list)
    for name in cuda | wgpu:
        group, _, case = name.partition("/")
        other_times = dict(baselines.get(name, {}))
        has_burn_time = group in ("backend", "fused")
        row = {
            "Workload": f"`{name}`",
            "Bound": format_time(other_times.pop("bound", None)),
            "CUDA": format_time(cuda.get(name)),
            "wgpu": format_time(wgpu.get(name)),
            **describe_baseline(cuda.get(name), other_times),
            "Without `register_kernels`": format_time(
                cuda.get(f"burn/{case}") if has_burn_time else None
            ),
        }
        groups[group].append(row)
    groups.pop("burn", None)
    return "".join(
        format_table(
            GROUP_TITLES.get(group, group),
            merge_dtypes(groups[group]) if group.startswith("other-") else groups[group],
        )
        for group in dict.fromkeys([*GROUP_TITLES, *groups])
    )


def format_sweep_table(directory: Path) -> str:
    ratios: dict[str, dict[str, Row]] = defaultdict(lambda: defaultdict(dict))
    for ratio, op, images, dtype in SWEEP_LINE.findall(read_optional(directory / "sweep.txt")):
        ratios[op][images][dtype] = ratio
    rows = [
        {"Op": f"`{op}`"}
        | {
            images: " / ".join(cell[dtype] for dtype in DTYPES if dtype in cell)
            for images, cell in sorted(cells.items())
        }
        for op, cells in sorted(ratios.items())
    ]
    return format_table("The sweep on CUDA: time over the bound, as f32 / f16 / u8", rows)


def format_latency_table(directory: Path) -> str:
    columns = ("Op", "First call", "New size", "Known size")
    matches = LATENCY_LINE.findall(read_optional(directory / "latency.txt"))
    cells = [(f"`{op}`", *(format_time(int(time)) for time in times)) for op, *times in matches]
    return format_table("First calls on CUDA", [dict(zip(columns, c, strict=True)) for c in cells])


def format_cpu_table(directory: Path) -> str:
    times = parse_bencher(read_optional(directory / "cpu.txt"))
    opencv = dict(line.split() for line in read_optional(directory / "opencv.txt").splitlines())
    rows = []
    for name, time in times.items():
        if name.endswith("/fast_image_resize"):
            continue
        baselines = {"OpenCV": float(opencv[name])} if name in opencv else {}
        if baseline_time := times.get(f"{name}/fast_image_resize"):
            baselines["fast_image_resize"] = baseline_time
        row = {"Workload": f"`{name}`", "CPU": format_time(time)}
        rows.append(row | describe_baseline(time, baselines))
    return format_table("The CPU", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the directory of the benchmark output")
    parser.add_argument("--gpu", required=True, help="the name of the GPU")
    parser.add_argument("--cpu", required=True, help="the name and core count of the CPU")
    arguments = parser.parse_args()
    print(
        "# Benchmark tables\n\n"
        "`benches/report.py` generates this page. [Performance](performance.md) has the summary "
        "and the method,\nand [`benches/ops/families`](../benches/ops/families) has the shape of "
        "each workload. Times are microseconds per call.\n\n"
        f"- GPU: {arguments.gpu}.\n- CPU: {arguments.cpu}."
    )
    for format_section in format_gpu_tables, format_sweep_table, format_latency_table:
        print(format_section(arguments.directory), end="")
    print(format_cpu_table(arguments.directory), end="")


if __name__ == "__main__":
    main()
