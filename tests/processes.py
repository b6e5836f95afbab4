"""Run a fresh interpreter that can import this checkout."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(*arguments, cwd=ROOT, **environment):
    """The finished process, with its output as text."""
    env = {key: value for key, value in os.environ.items() if key != "GPU_HCLUST_BACKEND"}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), env.get("PYTHONPATH")]))
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=env | environment, capture_output=True, text=True, timeout=600
    )


def run_python(script, **environment):
    """What the script prints. It must exit cleanly."""
    done = python("-c", textwrap.dedent(script), **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
