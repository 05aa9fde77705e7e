"""Kindling's jobs in Python PyTorch, written for speed. compare.py runs this beside Kindling.

Modes: `eager` is fp32 as most scripts are. `graph` is bf16, channels-last, fused SGD and data on
the GPU, with the whole step in one CUDA graph. `compiled` and `autotuned` add torch.compile.
"""

import argparse
import gzip
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def make_model(name: str, channels: int, classes: int, width: int = 32) -> nn.Module:
    if name.startswith("resnet"):
        import torchvision

        resnet: nn.Module = torchvision.models.get_model(name, num_classes=classes)
        return resnet
    layers: list[nn.Module] = []
    for index, factor in enumerate([1, 1, 2, 2, 4, 4]):
        conv = nn.Conv2d(channels, width * factor, 3, padding=1, bias=False)
        channels = width * factor
        layers += [conv, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        layers += [nn.MaxPool2d(2)] * (index % 2)
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)]
    return nn.Sequential(*layers, *head)


def wait() -> None:
    if GPU:
        torch.cuda.synchronize()


class Runner:
    """A model and its optimiser, in one of the modes."""

    def __init__(self, model: Any, mode: str) -> None:
        torch.backends.cudnn.benchmark = True
        self.mode = mode
        self.fast = mode != "eager"
        self.layout = torch.channels_last if self.fast else torch.contiguous_format
        self.dtype = torch.bfloat16 if self.fast and GPU else torch.float32
        self.model = model.to(DEVICE, memory_format=self.layout)
        self.rate = torch.tensor(0.02, device=DEVICE)
        self.optimizer = torch.optim.SGD(
            model.parameters(), self.rate, 0.9, weight_decay=5e-4, nesterov=True, fused=True
        )
        self.loss = self.compiled(
            lambda x, y: functional.cross_entropy(self.model(x), y, label_smoothing=0.1)
        )

    def compiled(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        modes = {"compiled": "default", "autotuned": "max-autotune-no-cudagraphs"}
        if self.mode not in modes:
            return function
        return torch.compile(function, mode=modes[self.mode], dynamic=False)

    def autocast(self) -> torch.autocast:
        return torch.autocast(DEVICE, torch.bfloat16, self.dtype != torch.float32, False)

    def inputs(self, x: Tensor) -> Tensor:
        return torch.empty_like(x, dtype=self.dtype, memory_format=self.layout).copy_(x)

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        with self.autocast():
            loss = self.loss(x, y)
        torch.autograd.backward(loss)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def graphed(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        if not (self.fast and GPU):
            return work
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()
            work()
        wait()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()  # cuDNN's trials are not held against the step.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            result = work()

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay

    def inference(self, x: Tensor) -> Callable[[], Tensor]:
        forward = self.compiled(self.model.eval())

        def work() -> Tensor:
            with torch.no_grad(), self.autocast():
                return forward(x)

        return self.graphed(work)


def measure(call: Callable[[], object], wait_each: bool) -> dict[str, float]:
    """Milliseconds a call, by the method of `kindling bench`."""

    def one_round(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
            if wait_each:
                wait()
        wait()
        return (time.perf_counter() - start) * 1000 / calls

    one_round(4)
    calls = 1 + int(100 / one_round(2))
    times = [one_round(calls) for _ in range(7)]
    return {"median": statistics.median(times), "min": min(times), "max": max(times)}


def bench(args: argparse.Namespace) -> None:
    runner = Runner(make_model(args.model, args.channels, args.classes, args.width), args.mode)
    x = runner.inputs(torch.randn(args.batch, args.channels, args.size, args.size, device=DEVICE))
    y = torch.randint(args.classes, [args.batch], device=DEVICE)
    result: dict[str, object] = {
        "train_step_ms": measure(runner.graphed(lambda: runner.step(x, y)), False),
        "train_memory_mb": torch.cuda.max_memory_allocated() / 2**20 if GPU else 0,
    }
    if args.inference:
        from torch._inductor import config

        # Freezing lets the compiler fold each norm into its weights, as Kindling does.
        with config.patch(freezing=True):
            result["infer_one_ms"] = measure(runner.inference(x[:1].clone()), True)
            result["infer_batch_ms"] = measure(runner.inference(x), True)
    print(json.dumps(result))


def fashion_mnist(args: argparse.Namespace) -> None:
    """The recipe of configs/fashion-mnist.yaml."""

    def read(name: str, header: int) -> Tensor:
        content = bytearray(gzip.decompress((args.path / f"{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header).to(DEVICE)

    def normalized(pixels: Tensor) -> Tensor:
        return runner.inputs((pixels[:, None] / 255 - 0.286) / 0.353)

    def augmented_step() -> Tensor:
        rows, columns = torch.randint(3, [2, 512, 1], device=DEVICE) + steps
        columns = torch.where(torch.rand(512, 1, device=DEVICE) < 0.5, columns.flip(1), columns)
        pixels = padded[batch[:, None, None], rows[:, :, None], columns[:, None, :]]
        return runner.step(normalized(pixels), labels[batch])

    runner = Runner(make_model("convnet", 1, 10), args.mode)
    padded = functional.pad(read("train-images-idx3", 16).view(-1, 28, 28), [1, 1, 1, 1])
    labels, test_labels = read("train-labels-idx1", 8).long(), read("t10k-labels-idx1", 8)
    test = normalized(read("t10k-images-idx3", 16).view(-1, 28, 28))
    batch, steps = torch.arange(512, device=DEVICE), torch.arange(28, device=DEVICE)
    step = runner.graphed(augmented_step)
    for epoch in range(12):
        runner.model.train()
        for index, chosen in enumerate(torch.randperm(60000, device=DEVICE).split(512)[:-1]):
            done = (epoch + index / 117) / 12
            runner.rate.fill_(0.02 + 0.28 * done / 0.2 if done < 0.2 else 0.3 * (1 - done) / 0.8)
            batch.copy_(chosen)
            step()
        runner.model.eval()
        with torch.no_grad(), runner.autocast():
            guesses = torch.cat([runner.model(part).argmax(1) for part in test.split(1000)])
        print(json.dumps({"val_accuracy": (guesses == test_labels).float().mean().item()}))


def image_batches(path: Path, training: bool) -> Any:
    """Batches of bytes from a DataLoader with a worker on each core."""
    from torchvision import datasets, io
    from torchvision.transforms import v2

    def read(file: str) -> Any:  # On tensors, decoding and resizing are faster than in Pillow.
        return io.decode_image(file, io.ImageReadMode.RGB)

    steps = [v2.RandomResizedCrop(224, (0.4, 1)), v2.RandomHorizontalFlip()]
    transform = v2.Compose(steps if training else [v2.Resize(256), v2.CenterCrop(224)])
    if path.is_file():
        return [(transform(read(str(path)))[None], None)]
    return torch.utils.data.DataLoader(
        datasets.ImageFolder(path, transform, loader=read),
        batch_size=256 if training else 64,
        shuffle=training,
        num_workers=len(os.sched_getaffinity(0)),
        pin_memory=GPU,
        persistent_workers=True,
    )


def normalizer() -> Callable[[Tensor], Tensor]:
    mean, std = (torch.tensor(each, device=DEVICE).view(3, 1, 1) * 255 for each in (MEAN, STD))
    return lambda pixels: (pixels.to(DEVICE, non_blocking=True) - mean) / std


def train_folder(args: argparse.Namespace) -> None:
    """Three epochs of ResNet-18. The model is warmed up first, which Kindling's is not."""
    batches, normalize = image_batches(args.path / "train", True), normalizer()
    runner = Runner(make_model("resnet18", 3, len(batches.dataset.classes)), args.mode)
    x = runner.inputs(torch.randn(256, 3, 224, 224, device=DEVICE))
    y = torch.zeros(256, dtype=torch.long, device=DEVICE)
    step = runner.graphed(lambda: runner.step(x, y))
    for _ in range(3):
        start = time.perf_counter()
        for pixels, labels in batches:
            x.copy_(normalize(pixels))
            y.copy_(labels, non_blocking=True)
            step()
        wait()
        print(json.dumps({"seconds": time.perf_counter() - start}))


def predict(args: argparse.Namespace) -> None:
    """Eager bf16: decoding is the limit here, and a graph or a compiler would only start later."""
    from safetensors.torch import load_file

    weights = load_file(args.weights, DEVICE)
    with torch.device("meta"):
        model: Any = make_model("resnet18", 3, len(weights["fc.bias"]))
    model.load_state_dict(weights, assign=True)
    dtype = torch.bfloat16 if GPU else torch.float32
    model = model.eval().to(dtype, memory_format=torch.channels_last)
    normalize = normalizer()
    with torch.inference_mode():
        for pixels, _ in image_batches(args.path, False):
            best = model(normalize(pixels).to(dtype)).float().softmax(1).max(1)
            for index, probability in zip(best.indices.tolist(), best.values.tolist(), strict=True):
                print(index, probability)


def main() -> None:
    jobs = {job.__name__: job for job in (bench, fashion_mnist, train_folder, predict)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--mode", choices=["eager", "graph", "compiled", "autotuned"])
    parser.add_argument("--model")
    parser.add_argument("--inference", action="store_true")
    for name in ("width", "channels", "size", "classes", "batch"):
        parser.add_argument(f"--{name}", type=int)
    for name in ("path", "weights"):
        parser.add_argument(f"--{name}", type=Path)
    args = parser.parse_args()
    jobs[args.job](args)


if __name__ == "__main__":
    main()
