"""Virtual environments outside the checkout, used as a user's shell would."""

import os
import re
import shlex
import subprocess
import textwrap

from tools.build.environments import environment


class Venv:
    def __init__(self, folder, base, *options):
        """`base` names the environment in .deps/ whose Python it gets."""
        self.folder, self.python = folder, folder / "bin" / "python"
        python = environment(base) / "bin" / "python"
        subprocess.run([python, "-m", "venv", *options, folder], check=True)

    def attempt(self, program, *arguments, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "MXNET_"))}
        return subprocess.run(
            [self.folder / "bin" / program, *(textwrap.dedent(str(word)) for word in arguments)],
            env=inherited | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=3600,
            check=False,
        )

    def run(self, *command, **variables):
        """Gives the output of a program in bin/, which must succeed."""
        result = self.attempt(*command, **variables)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def failure(self, *command, **variables):
        result = self.attempt(*command, **variables)
        assert result.returncode > 0, result.stdout + result.stderr
        return result.stderr

    def on_emmex(self, code, *arguments, **variables):
        return self.run("emmex", "python", "-c", code, *arguments, **variables)

    def install(self, *requirements):
        self.run("pip", "install", *requirements)

    def install_frontend(self):
        """Does what the error of `import mxnet` says to do."""
        message = self.failure("emmex", "python", "-c", "import mxnet")
        advice = re.search(r"is not installed. Install it with:\n  (.*)", message)
        assert advice, message
        self.run(*shlex.split(advice[1]))

    def site_packages(self):
        return next(self.folder.glob("lib/python3.*/site-packages"))
