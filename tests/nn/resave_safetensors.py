"""Checks FOLDER/ours.safetensors with the format's own library, and saves it again as theirs."""

import sys
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file, save_file

folder = Path(sys.argv[1])
tensors = load_file(folder / "ours.safetensors")
assert tensors["weight"].tolist() == [[1.0], [-2.0]]
assert tensors["count"].shape == ()
with safe_open(folder / "ours.safetensors", "numpy") as file:
    save_file(tensors, folder / "theirs.safetensors", file.metadata())
