"""ResNets against timm and torchvision, in both directions. Downloads two models, once."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
from PIL import Image
from program import CONFIGS, ROOT, ProgramTest, json_lines
from safetensors.torch import load_file
from torchvision.transforms import v2 as transforms

torch.set_num_threads(1)
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
HUB = Path(os.environ.get("KINDLING_CACHE") or USER_CACHE / "kindling") / "hub"


class PretrainedTest(ProgramTest):
    def draw(self, name, width, height):
        """Patches of colour under a pattern that is too fine for a resize without antialiasing."""
        chance = np.random.default_rng(list(name.encode()))
        patches = Image.fromarray(chance.integers(0, 200, (6, 6, 3), dtype=np.uint8))
        y, x = np.mgrid[:height, :width]
        pattern = ((x + y) % 2 * 55).astype(np.uint8)[..., None]
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(patches.resize((width, height))) + pattern).save(path)
        return path

    def differences(self, ours, theirs, transform, files):
        """For each file, the largest difference of a logit, once softmax has fixed their offset."""
        lines = json_lines(self.call("predict", ours, *files, "--json", "--top", "1000")[0])
        tops = [sorted(line["top"], key=lambda guess: guess["index"]) for line in lines]
        self.labels = [guess["label"] for guess in tops[0]]
        odds = torch.tensor([[guess["probability"] for guess in top] for top in tops])
        with torch.no_grad():
            logits = theirs.eval()(torch.stack([transform(Image.open(file)) for file in files]))
        return (odds.log() - logits.log_softmax(1)).abs().amax(1).tolist()

    def test_hub_models_give_timms_logits(self):
        # 235 pixels are the short side that these models resize to.
        files = [self.draw("a.png", 300, 235), self.draw("b.jpg", 235, 280)]
        files += [self.draw("large.png", 613, 801), self.draw("small.png", 150, 97)]
        for name in ("resnet18.a1_in1k", "resnet50.a1_in1k"):
            with self.subTest(name):
                self.call("predict", f"hf:timm/{name}", files[0])
                model = timm.create_model(name)
                model.load_state_dict(load_file(HUB / "timm" / name / "model.safetensors"))
                settings = timm.data.resolve_model_data_config(model)
                pillow = timm.data.create_transform(**settings)
                resize, crop, *_ = pillow.transforms
                libtorch = transforms.Compose(
                    [
                        transforms.PILToTensor(),
                        transforms.Resize(resize.size, resize.interpolation),
                        transforms.CenterCrop(crop.size),
                        transforms.ToDtype(torch.float32, scale=True),
                        transforms.Normalize(settings["mean"], settings["std"]),
                    ]
                )
                errors = self.differences(f"hf:timm/{name}", model, libtorch, files)
                self.assertLess(max(errors), 1e-3)
                # Pillow's resize rounds some bytes the other way.
                errors = self.differences(f"hf:timm/{name}", model, pillow, files)
                self.assertLess(max(errors[:2]), 1e-3)
                self.assertLess(max(errors[2:]), 0.1)
                self.assertEqual((self.labels[309], self.labels[310]), ("bee", "ant"))

    def test_weights_go_from_torchvision_and_back(self):
        torch.manual_seed(0)
        start = torchvision.models.resnet18().state_dict()
        torch.save(start, self.dir / "model.pth")
        files = [self.draw(f"set/{kind}/{i}.png", 64, 64) for kind in "abc" for i in range(3)]
        train = ["train", CONFIGS / "folder.yaml", "data.root=set", "augment.min_area=1"]
        train += ["model.name=resnet18", "train.epochs=2", "train.lr=1e-2", "--out=run"]

        _, advice = self.call(*train, "model.weights=model.pth", status=1)
        script = re.search(r'python -c "(.*?)"', advice)[1]
        self.assertIn(script, (ROOT / "docs/model-files.md").read_text())
        convert = [sys.executable, "-c", script, "model.pth", "model.safetensors"]
        subprocess.run(convert, cwd=self.dir, check=True)

        _, err = self.call(
            *train, "model.weights=model.safetensors", "model.name=resnet34", status=1
        )
        self.assertRegex(err, r"missing \(\d+\): layer1\.2\.bn1\.bias")
        _, err = self.call(*train, "model.weights=model.safetensors")
        self.assertIn("is replaced by a new one for 3", err)

        tuned = load_file(self.dir / "run/best.safetensors")
        moved = tuned["layer3.0.conv1.weight"] - start["layer3.0.conv1.weight"]
        self.assertTrue(0 < moved.norm() < 0.01 * start["layer3.0.conv1.weight"].norm())
        imagenet = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        transform = transforms.Compose([transforms.PILToTensor(), lambda x: x / 255, imagenet])
        for build in (torchvision.models.resnet18, timm.models.resnet18):
            model = build(num_classes=3)
            model.load_state_dict(tuned, strict=True)
            self.assertLess(max(self.differences("run", model, transform, files)), 1e-4)
