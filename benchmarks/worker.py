"""Each contestant works in a process of its own, perhaps of another environment."""

import json
import subprocess
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from types import SimpleNamespace

import rivals


class Worker:
    def __init__(self, python=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([python or sys.executable, __file__], text=True, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.communicate()

    def __call__(self, function, *arguments, **options):
        """Call `module.function` there."""
        print(json.dumps([function, arguments, options]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def rate(count, work):
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


def training(file, settings, trainer, **options):
    """Images a second over one epoch."""
    data = rivals.Images(file)
    epochs = getattr(rivals, trainer)(
        rivals.network(data), data, SimpleNamespace(**settings), **options
    )
    return rate(len(data), lambda: next(epochs))


def prediction(file, settings, batch_size=None, **options):
    data = rivals.Images(file)
    model = rivals.network(data)
    return rate(
        len(data),
        lambda: rivals.predict(model, data, batch_size or settings["batch_size"], **options),
    )


if __name__ == "__main__":
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        module, function = name.split(".")
        with redirect_stdout(sys.stderr):
            result = getattr(import_module(module), function)(*arguments, **options)
        print(json.dumps(result), flush=True)
