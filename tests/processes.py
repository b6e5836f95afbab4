"""Run a script in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_python(script, **environment):
    """What the script prints. It must exit cleanly."""
    env = {key: value for key, value in os.environ.items() if key != "GPU_HCLUST_BACKEND"}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env=env | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
