"""Running the command line, or Python, as a user would."""

import multiprocessing
import os
import subprocess
import sys
from typing import NamedTuple

from sentcomp import cli


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def fails_with(self, *phrases):
        """One line of error that holds every phrase, and a non-zero exit."""
        errors = [line for line in self.err.splitlines() if line.startswith("sentcomp: error: ")]
        assert self.code != 0 and len(errors) == 1 and "Traceback" not in self.err, self
        assert self.err.splitlines()[-1] == errors[0]
        for phrase in phrases:
            assert phrase in errors[0]


def flags(**values):
    return [word for key, value in values.items() for word in (f"--{key}", str(value))]


def python(*arguments, env=None, check=True, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def exit_code_in_fork(*arguments):
    """Runs the command line in a copy of this process, which has no libraries left to import."""
    words = list(map(str, arguments))
    child = multiprocessing.get_context("fork").Process(target=cli.main, args=[words])
    child.start()
    child.join(600)
    child.kill()
    return child.exitcode
