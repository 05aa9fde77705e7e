"""What docs/extending.md promises: its programs run, its excerpts are current, renaming works."""

import json
import re
import shutil
import subprocess

from program import CONFIGS, IMAGES, ROOT, ProgramTest, json_lines

EXAMPLES = ROOT / "docs/examples"


class ExtendingTest(ProgramTest):
    def test_the_command_line_trains_and_scores_what_is_no_classifier(self):
        config = EXAMPLES / "locate.yaml"
        self.assertIn("there is no task 'locate'", self.call("train", config, status=2)[1])
        self.call("train", config, program="WITH_EXAMPLES")
        out, _ = self.call("eval", "runs/locate", config, "--json", program="WITH_EXAMPLES")
        epochs = json_lines((self.dir / "runs/locate/metrics.jsonl").read_text())
        best = min(epoch["val_distance"] for epoch in epochs)
        self.assertAlmostEqual(json.loads(out)["distance"], best, 5)

    def test_a_users_program_agrees_with_predict(self):
        self.call("train", CONFIGS / "shapes.yaml", "data.count=256", "--out", "run")
        image = IMAGES / "accept/exif-6.jpg"
        label, probability = self.call("run", image, program="CLASSIFY")[0].rsplit(maxsplit=1)
        best = json.loads(self.call("predict", "run", image, "--json")[0])["top"][0]
        self.assertEqual(label, best["label"])
        self.assertAlmostEqual(float(probability), best["probability"], delta=0.03)  # Any device.

    def test_the_page_quotes_the_files(self):
        page = (ROOT / "docs/extending.md").read_text()
        sources = " ".join(" ".join(file.read_text().split()) for file in EXAMPLES.iterdir())
        excerpts = re.findall(r"```(?:cpp|cmake|yaml)\n(.*?)```", page, re.DOTALL)
        self.assertTrue(excerpts)
        for excerpt in excerpts:
            self.assertTrue(" ".join(excerpt.split()) in sources, excerpt)
        for file in EXAMPLES.iterdir():
            self.assertTrue(f"(examples/{file.name})" in page, file)

    def test_renaming_changes_code_and_names_but_not_the_model_format(self):
        old = "kind" + "ling"  # Spelt so that a renamed project keeps it.
        if not (ROOT / old).exists():
            self.skipTest("this project has been renamed")
        for folder in ("cmake", "src"):
            shutil.copytree(ROOT / folder, self.dir / folder)
        shutil.copy(ROOT / old, self.dir)
        subprocess.run(["git", "init", "--quiet"], cwd=self.dir, check=True)
        for name, status in {"my-app": 2, "src": 2, "torch": 2, "ember": 0}.items():
            done = subprocess.run([self.dir / "cmake/rename", name], check=False)
            self.assertEqual(done.returncode, status, name)

        self.assertIn("bin/ember", (self.dir / "ember").read_text())
        self.assertIn("<ember/train/train.h>", (self.dir / "src/ember.h").read_text())
        code = "".join(file.read_text() for file in self.dir.glob("src/**/*.*"))
        kept = set(re.findall(rf"(?i){old}[\w.]*", code))
        self.assertEqual(kept, {f"{old}_format", f"{old}.progress"})
