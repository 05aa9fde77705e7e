"""Runs Kindling and Python PyTorch in turn on this machine, and prints a table of both.

Run it with a Python that has torch, torchvision and safetensors, after ./kindling has built.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
TRAIN_IMAGES, PREDICT_IMAGES = 24_576, 20_000


@dataclass
class Shape:
    model: str = "convnet"
    width: int = 32
    channels: int = 1
    size: int = 28
    classes: int = 10
    batch: int = 512
    fused: bool = True


IMAGENET: dict[str, Any] = {"channels": 3, "size": 224, "classes": 1000}
SHAPES = {
    "convnet": Shape(),
    "resnet18": Shape("resnet18", batch=256, **IMAGENET),
    # Nothing was tuned to the rest.
    "resnet50": Shape("resnet50", batch=128, **IMAGENET),
    "resnet18-batch32": Shape("resnet18", batch=32, **IMAGENET),
    "convnet-batch32": Shape(batch=32),
    "convnet-width24": Shape(width=24),
    "convnet-width96": Shape(width=96),
    "convnet-3x64x64": Shape(channels=3, size=64, batch=256),
    "plain-layers": Shape(fused=False),
}

Figures = dict[str, list[float]]  # Samples of each thing that one run measures. Less is better.


def run(command: list[object]) -> tuple[float, str]:
    """The seconds that the whole process took, and what it printed."""
    start = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return time.perf_counter() - start, result.stdout


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]


def write_jpegs(folder: Path, count: int, photos: list[bytes]) -> None:
    for index in range(count):
        path = folder / f"class{index % 8}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(photos[index % len(photos)])


class Comparison:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch

    def kindling(self, *arguments: object) -> tuple[float, str]:
        return run([self.args.program, *arguments])

    def train(self, config: str, *overrides: object) -> tuple[float, list[Any]]:
        out = self.scratch / "run"
        shutil.rmtree(out, ignore_errors=True)
        seconds, _ = self.kindling("train", ROOT / "configs" / config, *overrides, "--out", out)
        return seconds, json_lines((out / "metrics.jsonl").read_text())

    @staticmethod
    def peer(job: str, *flags: str, **options: object) -> tuple[float, str]:
        named = [f"--{name}={value}" for name, value in options.items()]
        return run([sys.executable, ROOT / "benchmarks/peer.py", job, *flags, *named])

    @cached_property
    def jpegs(self) -> Path:
        """Files of 500x375 with detail at several scales, about as large as ImageNet's."""
        photos = []
        for _ in range(64):
            picture = Image.new("RGB", (500, 375))
            for index, side in enumerate([8, 32, 128, 400]):
                noise = Image.frombytes("RGB", (side, side), os.urandom(side * side * 3))
                picture = Image.blend(picture, noise.resize(picture.size), 1 / (1 + 2 * index))
            picture.save(self.scratch / "one.jpg", quality=95)
            photos.append((self.scratch / "one.jpg").read_bytes())
        for name, count in [("train", TRAIN_IMAGES), ("val", 256), ("many", PREDICT_IMAGES)]:
            write_jpegs(self.scratch / ("" if name == "many" else "set") / name, count, photos)
        return self.scratch

    def on_jpegs(self, *overrides: str) -> list[Any]:
        recipe = ["model.name=resnet18", "data.size=224", "augment.min_area=0.4"]
        return self.train("folder.yaml", f"data.root={self.jpegs / 'set'}", *recipe, *overrides)[1]

    @cached_property
    def model(self) -> Path:
        self.on_jpegs("train.epochs=1", "train.max_batches=2", "train.batch_size=8")
        return (self.scratch / "run/best.safetensors").rename(self.scratch / "model.safetensors")

    def step(self, name: str, side: str) -> Figures:
        shape, inference = SHAPES[name], name == "resnet18"
        batch = self.args.batch or shape.batch
        if side == "kindling":
            keys = {"model.name": shape.model, "data.name": "noise", "data.size": shape.size}
            keys |= {"data.gray": shape.channels == 1, "data.classes": shape.classes}
            keys |= {"data.count": max(batch, 4), "train.batch_size": batch}
            keys |= {"train.fused": shape.fused}
            keys |= {"model.width": shape.width} if shape.model == "convnet" else {}
            overrides = [f"{key}={value}".lower() for key, value in keys.items()]
            _, out = self.kindling("bench", ROOT / "configs/shapes.yaml", *overrides, "--json")
        else:
            options = vars(shape) | {"batch": batch, "mode": side}
            del options["fused"]
            _, out = self.peer("bench", *["--inference"] * inference, **options)
        result = json.loads(out)
        times = ["train_step_ms", *["infer_one_ms", "infer_batch_ms"] * inference]
        figures = {key: list(result[key].values()) for key in times}
        return figures | {"train_memory_mb": [result["train_memory_mb"]]}

    def fashion_mnist(self, side: str) -> Figures:
        data = self.args.fashion_mnist
        if side == "kindling":
            seconds, epochs = self.train("fashion-mnist.yaml")
        else:
            seconds, out = self.peer("fashion_mnist", mode=side, path=data)
            epochs = json_lines(out)
        return {"seconds": [seconds], "error_percent": [100 - 100 * epochs[-1]["val_accuracy"]]}

    def jpeg_folder(self, side: str) -> Figures:
        if side == "kindling":
            epochs = self.on_jpegs("train.epochs=3", "train.batch_size=256")
        else:
            epochs = json_lines(self.peer("train_folder", mode=side, path=self.jpegs / "set")[1])
        seconds = [epoch["seconds"] for epoch in epochs]
        return {"three_epochs_s": [sum(seconds)], "first_epoch_s": seconds[:1]}

    def predict(self, name: str, side: str) -> Figures:
        path = self.jpegs / name
        if side == "kindling":
            return {"seconds": [self.kindling("predict", self.model, path)[0]]}
        return {"seconds": [self.peer("predict", weights=self.model, path=path)[0]]}

    def rows(self, job: str) -> Iterator[str]:
        """Measures each side once cold, then `--runs` times in turn."""
        measure: Callable[[str], Figures]
        sides = ["kindling", *self.args.modes]
        if job in SHAPES:
            measure = partial(self.step, job)
        elif job.startswith("predict"):
            measure = partial(self.predict, "one.jpg" if job == "predict-one" else "many")
            sides = ["kindling", "eager"]
        else:
            measure = self.fashion_mnist if job == "fashion-mnist" else self.jpeg_folder
        first = {side: measure(side) for side in sides}
        # A step's time already comes from several warm rounds.
        runs = [
            {side: measure(side) for side in sides}
            for _ in range(self.args.runs * (job not in SHAPES))
        ]
        for figure in first["kindling"]:
            medians, cells = {}, []
            for side in sides:
                samples = [sample for each in runs or [first] for sample in each[side][figure]]
                medians[side] = statistics.median(samples)
                cold = f"; first {first[side][figure][0]:.3g}" if runs else ""
                cells.append(
                    f"{side} {medians[side]:.4g} ({min(samples):.3g} to {max(samples):.3g}{cold})"
                )
            if ours := medians.pop("kindling"):
                ratio = min(medians.values()) / ours
                yield f"| {job} {figure} | {cells[0]} | {', '.join(cells[1:])} | {ratio:.2f}x |"


def main() -> None:
    jobs = ["fashion-mnist", *SHAPES, "jpeg-folder", "predict-many", "predict-one"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    modes = ["eager", "graph", "compiled", "autotuned"]
    parser.add_argument("--modes", nargs="+", choices=modes, default=modes)
    parser.add_argument("--runs", type=int, default=3, help="warm runs of each whole command")
    parser.add_argument("--batch", type=int, help="another batch size for the steps, as for a CPU")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/kindling")
    parser.add_argument("--fashion-mnist", default="/usr/share/datasets/fashion-mnist")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Python starts in half the time with its bytecode cached.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{scratch}/bytecode")
        comparison = Comparison(args, Path(scratch))
        print("| Job | Kindling | Python | Best Python / Kindling |\n|---|---|---|---|")
        for job in args.jobs:
            for row in comparison.rows(job):
                print(row, flush=True)


if __name__ == "__main__":
    main()
