"""A folder of images as people have them, through inspect, train, eval and predict."""

import json
import shutil
from pathlib import Path

from program import CONFIGS, IMAGES, ProgramTest, json_lines

GOOD = sorted(path.name for path in (IMAGES / "accept").iterdir())
BAD = sorted(path.name for path in (IMAGES / "refuse").iterdir())
TRAIN = ["train", CONFIGS / "folder.yaml", "data.root=set", "data.size=16", "model.width=8"]


def shown(name):
    """The file that holds what a viewer shows of a sample."""
    return IMAGES / "expected" / f"{name}.png"


class PhotosTest(ProgramTest):
    def copy(self, file, folder, name=None):
        (self.dir / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, self.dir / folder / (name or file.name))

    def test_every_sample_file_gives_its_result_in_every_command(self):
        for part in ("train", "val"):
            shutil.copytree(IMAGES / "accept", self.dir / "set" / part / "猫/Nested")
            shutil.copytree(IMAGES / "refuse", self.dir / "set" / part / "other")
            self.copy(shown("gray.png"), f"set/{part}/other")
            self.copy(shown("gray.png"), f"set/{part}/.ipynb_checkpoints")
            self.copy(IMAGES / "refuse/empty.jpg", f"set/{part}/other", "._gray.png")

        found = json.loads(self.call("inspect", "set", "--json", status=1)[0])
        self.assertEqual([row["name"] for row in found["folders"][0]["classes"]], ["other", "猫"])
        self.assertEqual([Path(file["path"]).name for file in found["refused"]], BAD * 2)
        self.assertEqual(found["readable"], 2 * (len(GOOD) + 1))

        self.assertIn("data.max_bad_share", self.call(*TRAIN, status=1)[1])
        _, err = self.call(*TRAIN, "data.max_bad_share=0.25", "--out", "run")
        for file in found["refused"]:
            self.assertEqual(err.count(f"Skipped {file['path']}: {file['reason']}\n"), 1)
        self.assertIn(f"Unreadable samples skipped: {2 * len(BAD)}\n", err)

        score = json.loads(self.call("eval", "run", "set", "--json")[0])
        self.assertEqual((score["samples"], score["skipped"]), (len(GOOD) + 1, len(BAD)))
        epochs = json_lines((self.dir / "run/metrics.jsonl").read_text())
        best = max(epochs, key=lambda epoch: (epoch["val_accuracy"], -epoch["val_loss"]))
        self.assertEqual(score["accuracy"], best["val_accuracy"])
        self.assertAlmostEqual(score["loss"], best["val_loss"], 5)

        lines = json_lines(self.call("predict", "run", "set/val", "--json", status=1)[0])
        by_name = {Path(line["path"]).name: line for line in lines}
        self.assertEqual([name for name, line in by_name.items() if "error" in line], BAD)
        right = [line["top"][0]["label"] in line["path"] for line in lines if "top" in line]
        self.assertAlmostEqual(sum(right) / len(right), score["accuracy"])

        # Each file scores exactly as the pixels that `inspect` writes out for it.
        self.call("inspect", IMAGES / "accept", "--decoded", "decoded")
        twins = json_lines(self.call("predict", "run", "decoded", "--json")[0])
        self.assertEqual(len(twins), len(GOOD))
        for twin in twins:
            top = by_name[Path(twin["path"]).stem]["top"]
            self.assertEqual(sorted(top[0]), ["index", "label", "probability"])
            self.assertAlmostEqual(top[0]["probability"], twin["top"][0]["probability"], 5)

    def test_classes_are_matched_by_name(self):
        looks = {"10": "plain.png", "2": "gray.png", "3": "ink-on-transparent.png"}
        for name, image in looks.items():
            for i in range(4):
                self.copy(shown(image), f"set/train/{name}", f"{i}.png")
        self.copy(shown(looks["3"]), "set/valid/3")  # Its only class, and the model's last.
        self.call(*TRAIN, "--out", "run")
        for data in ("set", "set/train", "run/config.yaml"):
            self.assertEqual(json.loads(self.call("eval", "run", data, "--json")[0])["accuracy"], 1)
        out, _ = self.call("predict", "run", shown(looks["2"]), "--top", "1")
        self.assertRegex(out, r"\.png\t2 [\d.]+%\n$")

        self.copy(shown(looks["2"]), "more/20")
        self.assertIn("'20', which the model lacks", self.call("eval", "run", "more", status=1)[1])

    def test_wrong_usage_exits_with_2_and_a_failed_job_with_1(self):
        (self.dir / "weights.pth").write_bytes(b"\x80\x02}q\x00.")
        for arguments, status, message in [
            (["inspect"], 2, "PATH is required"),
            (["train", "absent.yaml"], 2, "absent.yaml: No such file"),
            (["train", CONFIGS / "folder.yaml"], 2, "data.root=PATH"),
            ([*TRAIN, "train.epohcs=1"], 2, "Did you mean 'train.epochs'?"),
            (TRAIN, 1, "set: No such file"),
            (["train", CONFIGS / "shapes.yaml", "--out", "weights.pth"], 1, "the run folder"),
            (["predict", "absent", IMAGES / "accept"], 1, "absent: No such file"),
            (["predict", "weights.pth", IMAGES / "accept"], 1, "python -c"),
            (["eval", "absent", "set", "--precision", "fp8"], 2, "not 'fp8'"),
        ]:
            with self.subTest(message):
                out, err = self.call(*arguments, status=status)
                self.assertEqual(out, "")
                self.assertIn(message, err)
        self.assertFalse((self.dir / "runs").exists())
