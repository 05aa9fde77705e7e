"""Usage: make_foreign_models.py DIR/DEVICE

Saves one small model in each of PyTorch's formats, and Python's logits for the folder's images/.
The spoilt copies stand for files from another machine or a newer PyTorch.
"""

import copy
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

folder = Path(sys.argv[1])
device = folder.name
mean, std = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]


def spoil(source, target, suffix, change):
    with zipfile.ZipFile(folder / source) as old, zipfile.ZipFile(folder / target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(suffix) else old.read(name))


def claim(target, **facts):
    spoil("model.pt2", target, "metadata.json", lambda old: json.dumps(json.loads(old) | facts))


class Pair(nn.Module):
    def forward(self, x):
        return x, x


paths = sorted(folder.glob("images/*/*.png"))
pixels = torch.from_numpy(np.stack([Image.open(path) for path in paths])) / 255
images = ((pixels - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)
images = images.contiguous().to(device)

torch.manual_seed(0)
torch.set_grad_enabled(False)
torch.backends.cudnn.allow_tf32 = False
model = nn.Sequential(
    nn.Conv2d(3, 4, 4, stride=4), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(64, 4)
).to(device)
torch.jit.script(model).save(folder / "script.pt")  # Still in training mode.
model.eval()
torch.jit.script(Pair()).save(folder / "pair.pt")
fixed = nn.Sequential(nn.Flatten(0), nn.Unflatten(0, (3, 3, 16, 16)), model)
torch.jit.trace(fixed, images[:3]).save(folder / "three-at-once.pt")
torch.jit.script(copy.deepcopy(model).bfloat16()).save(folder / "bf16.pt")
torch.save(model.state_dict(), folder / "pickle.pt")

batch = torch.export.Dim("batch", max=512)
program = torch.export.export(model, (images,), dynamic_shapes=({0: batch},))
torch.export.save(program, folder / "uncompiled.pt2")
quickly = {
    "compile_threads": 1,
    "cpp.vec_isa_ok": False,
    "aot_inductor.compile_wrapper_opt_level": "O0",
    "aot_inductor.precompile_headers": False,
}
torch._inductor.aoti_compile_and_package(
    program, package_path=str(folder / "model.pt2"), inductor_configs=quickly
)

claim("other-device.pt2", AOTI_DEVICE_KEY="cpu" if device == "cuda" else "cuda")
claim("other-machine.pt2", AOTI_MACHINE="riscv64")
claim("other-chip.pt2", AOTI_CPU_ISA="AVX512", AOTI_COMPUTE_CAPABILITY="35")
spoil("model.pt2", "newer.pt2", ".so", lambda old: old.replace(b"h_get_sizes", b"h_get_later"))
spoil("script.pt", "newer.pt", "version", lambda old: b"99\n")
spoil("script.pt", "newer-operator.pt", ".py", lambda old: old.replace(b"h.relu(", b"h.later("))

description = {"size": 16, "crop": 1, "bicubic": False, "mean": mean, "std": std}
description["classes"] = sorted({path.parent.name for path in paths})
(folder / "model.json").write_text(json.dumps(description))
logits = dict(zip(map(str, paths), model(images).tolist(), strict=True))
(folder / "logits.json").write_text(json.dumps(logits))
