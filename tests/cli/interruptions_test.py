"""However a run is interrupted, --resume ends bit for bit where an undisturbed run does."""

import os
import random
import resource
import signal
import time

from program import CONFIGS, ProgramTest, json_lines

KILLS = int(os.environ.get("KILLS", "6"))
EPOCHS = 6 * KILLS
JOB = [
    *("train", CONFIGS / "shapes.yaml", "model.width=8", "data.count=100", "data.size=16"),
    *("train.batch_size=16", "train.optimizer=adamw", "train.lr=0.01", f"train.epochs={EPOCHS}"),
]


def content(folder):
    """All that a run leaves, but for its timings."""
    last = (folder / "last.safetensors").read_bytes()
    epochs = json_lines((folder / "metrics.jsonl").read_text())
    return {
        "files": sorted(os.listdir(folder)),
        "best": (folder / "best.safetensors").read_bytes(),
        "last": last[8 + int.from_bytes(last[:8], "little") :],
        "metrics": [{**epoch, "seconds": 0} for epoch in epochs],
    }


class InterruptionsTest(ProgramTest):
    def start_run(self):
        """Returns once the run has its folder."""
        process = self.start(*JOB, "--out", "run", "--resume")
        for line in process.stderr:
            if line.startswith("Training"):
                return process
        self.fail(f"the run did not start: {line}")

    def assert_resumes_exactly(self):
        self.call(*JOB, "--out", "run", "--resume")
        self.call(*JOB, "--out", "whole")
        resumed = content(self.dir / "run")
        for name, wanted in content(self.dir / "whole").items():
            self.assertTrue(resumed[name] == wanted, name)

    def test_ctrl_c_and_sigterm_save_and_exit(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            process = self.start_run()
            self.assertIn("epoch", process.stdout.readline())
            process.send_signal(number)
            self.assertIn("Add --resume to go on", self.finish(process, 1)[1])
        self.assert_resumes_exactly()

    def test_kills_at_random_moments(self):
        chance = random.Random(1)
        for kill in range(KILLS):
            process = self.start_run()
            if kill > 0:  # The first comes before any checkpoint; the others within an epoch.
                seconds = float(process.stdout.readline().split()[-2])
                time.sleep(chance.random() ** 3 * seconds)  # Often early, when files are written.
            process.kill()
            self.finish(process, -signal.SIGKILL)
        self.assert_resumes_exactly()

    def test_a_full_disk_keeps_the_checkpoint(self):
        process = self.start_run()
        process.stdout.readline()
        process.terminate()
        self.finish(process, 1)
        last = self.dir / "run/last.safetensors"
        before = last.read_bytes()

        def leave_room_for_half():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)

        _, err = self.call(*JOB, "--out=run", "--resume", status=1, preexec_fn=leave_room_for_half)
        self.assertIn("cannot write run/last.safetensors", err)
        self.assertTrue(last.read_bytes() == before)
        self.assert_resumes_exactly()

    def test_a_run_clears_its_folder_of_drafts_and_holds_it(self):
        (self.dir / "run").mkdir()
        (self.dir / "run/.report.html.partial").write_text("<ht")
        process = self.start(*JOB, "--out", "run")
        self.assertIn("epoch 1/", process.stdout.readline())
        process.send_signal(signal.SIGSTOP)
        self.assertFalse((self.dir / "run/.report.html.partial").exists())
        self.assertIn("another run", self.call(*JOB, "--out", "run", "--resume", status=1)[1])
        process.kill()
        self.finish(process, -signal.SIGKILL)

    def test_no_run_overwrites_another(self):
        short = [*JOB, "train.epochs=1"]
        self.assertIn("saved in runs/shapes\n", self.call(*short)[0])
        self.assertIn("saved in runs/shapes-2\n", self.call(*short)[0])
        self.assertIn("into runs/shapes-2\n", self.call(*short, "--resume")[1])
        self.assertIn("is not empty", self.call(*short, "--out", "runs/shapes", status=2)[1])

        (self.dir / "runs/shapes/last.safetensors").unlink()
        for folder in ("runs/shapes", "runs"):
            _, err = self.call(*short, "--out", folder, "--resume", status=2)
            self.assertIn("there is no run to resume", err)
