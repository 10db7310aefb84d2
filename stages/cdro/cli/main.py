"""The commands and their options. Each one's module loads only when it runs, so help is instant."""

import signal
from argparse import ArgumentParser
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from cdro import __version__
from cdro.runtime.program import start_program

DATA = "a table, or [split/]class/image folders"


def parser() -> ArgumentParser:
    about = "Robust image classifiers from a named shortcut, with no group labels."
    top = ArgumentParser(prog="cdro", description=about)
    top.add_argument("--version", action="version", version=f"cdro {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, about: str) -> Callable[..., object]:
        own = commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
        own.set_defaults(module=module)
        return own.add_argument

    inspect = command("inspect", "cli.data", "show how data is read: classes, splits, true values")
    fit = command("fit", "cli.data", "train a robust model and write its report, with no project")
    audit = command("audit", "cli.data", "say whether a model of yours uses a shortcut")
    discover = command("discover", "cli.data", "find what a model fails on, and name it")
    init = command("init", "cli.data", "make a DVC project for your images, or else the demo")
    for add in (inspect, fit, audit, discover):
        add("data", type=Path, metavar="DATA", help=DATA)
    fit("--out", type=Path, metavar="DIR", required=True, help="for the report, metrics and model")
    audit("--out", type=Path, metavar="DIR", required=True, help="for the report and metrics")
    discover("--out", type=Path, metavar="DIR", required=True, help="for the report and table")
    discover("--words", nargs="+", metavar="PHRASE", help="to try besides the built-in ones")
    for add in (audit, discover):
        add("--predictions", type=Path, metavar="TABLE", help="with path, and prediction or label")
    audit("--model", metavar="NAME", help="or a classifier: ours, transformers' or timm's")
    init("folder", type=Path, metavar="DIR", help="where to make it; nothing is overwritten")
    init("--data", type=Path, metavar="CSV_OR_FOLDER", help=DATA)
    for add in (inspect, fit, audit, discover, init):
        add("--images", type=Path, metavar="FOLDER", help="where a table's paths start from")
        add("--label", metavar="COLUMN", help="the column of classes, or folder, if not plain")
        add("--together", metavar="COLUMN", help="of patients or videos, which then share a split")
        about = "a setting, as in params.yaml"
        add("-S", dest="changes", action="append", default=[], metavar="NAME=VALUE", help=about)
    for add in (fit, audit, init):
        add("--concepts", type=Path, metavar="FOLDER", help="photographs, as attribute/value/image")
        about = "in place of --concepts; give one or more for each value"
        add("--prompt", dest="prompts", action="append", metavar="ATTRIBUTE/VALUE=TEXT", help=about)
        add("--known", metavar="TABLE", help="paths, and values that you have checked")
    for add in (fit, audit, discover, init):
        add("--backbone", metavar="NAME", help="a hub id or folder (default: DINOv2-small)")

    predict = command("predict", "cli.model", "label images, as CSV on standard output")
    predict("images", nargs="+", type=Path, metavar="IMAGES", help="files and folders")
    predict("--device", default="auto", help="cpu, cuda or mps (default: auto)")
    export = command("export", "cli.model", "write a trained model as ONNX")
    export("output", nargs="?", type=Path, default="model.onnx", metavar="FILE")
    export("--force", action="store_true", help="replace the file if it exists")
    for add in (predict, export):
        add("--model", type=Path, metavar="FOLDER", help="a trained model (default: the project's)")

    add = command("compare", "project.compare", "show experiments as mean and deviation over seeds")
    add("revisions", nargs="*", metavar="REV", help="commits or branches (default: this one)")
    add("--all-branches", action="store_true", help="every branch, and its experiments")
    add("--csv", action="store_true", help="print CSV in place of a table")
    add("--plot", type=Path, metavar="FILE", help="also draw a chart (.png, .svg or .pdf)")
    add = command("upgrade", "project.upgrade", "move the current project to the installed release")
    add("--force", action="store_true", help="also replace files that you edited, keeping copies")
    command("stage", "project.stage", "run one stage, as dvc.yaml does")("name", metavar="STAGE")
    return top


def main() -> None:
    options = vars(parser().parse_args())
    name, module = options.pop("command"), options.pop("module")
    if name in ("predict", "compare") and hasattr(signal, "SIGPIPE"):  # end quietly under `| head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    start_program()
    getattr(import_module(f"cdro.{module}"), name)(**options)
