"""Lists the scalars in FOLDER, as TensorBoard reads them, in FOLDER/scalars.txt."""

import sys
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

events = EventAccumulator(sys.argv[1]).Reload()
lines = [
    f"{tag} {scalar.step} {scalar.value}\n"
    for tag in sorted(events.Tags()["scalars"])
    for scalar in events.Scalars(tag)
]
Path(sys.argv[1], "scalars.txt").write_text("".join(lines))
