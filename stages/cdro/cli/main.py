"""The commands and their options. Each one's module loads only when it runs, so help is instant."""

import signal
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from cdro.errors import run
from cdro.startup import start_lean


def parser() -> ArgumentParser:
    about = "Robust image classifiers from a named shortcut, with no group labels."
    top = ArgumentParser(prog="cdro", description=about)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str) -> ArgumentParser:
        return commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")

    add = command("init", "make a DVC project for your images, or else the demo").add_argument
    add("folder", type=Path, metavar="DIR", help="where to make it; nothing is overwritten")
    add(
        "--data", type=Path, metavar="CSV_OR_FOLDER", help="a table, or [split/]class/image folders"
    )
    add(
        "--images",
        type=Path,
        metavar="FOLDER",
        help="where the table's paths start, if not beside it",
    )
    add("--concepts", type=Path, metavar="FOLDER", help="photographs, as attribute/value/image")
    add(
        "--prompt",
        dest="prompts",
        action="append",
        default=[],
        metavar="ATTRIBUTE/VALUE=TEXT",
        help="in place of --concepts; give one or more for each value",
    )
    add("--backbone", metavar="NAME", help="a hub id or a folder (default: facebook/dinov2-small)")

    predict = command("predict", "label images, as CSV on standard output")
    predict.add_argument("images", nargs="+", type=Path, metavar="IMAGES", help="files and folders")
    predict.add_argument("--device", default="auto", help="cpu, cuda or mps (default: auto)")
    export = command("export", "write a trained model as ONNX")
    export.add_argument("output", nargs="?", type=Path, default="model.onnx", metavar="FILE")
    export.add_argument("--force", action="store_true", help="replace the file if it exists")
    for uses_model in (predict, export):
        about = "a trained model (default: the current project's)"
        uses_model.add_argument("--model", type=Path, metavar="FOLDER", help=about)

    add = command("compare", "show experiments as mean and deviation over seeds").add_argument
    add(
        "revisions", nargs="*", metavar="REV", help="commits or branches (default: the current one)"
    )
    add("--all-branches", action="store_true", help="every branch, and its experiments")
    add("--csv", action="store_true", help="print CSV in place of a table")
    add("--plot", type=Path, metavar="FILE", help="also draw a chart (.png, .svg or .pdf)")
    return top


def main() -> None:
    options = vars(parser().parse_args())
    if hasattr(signal, "SIGPIPE"):  # end quietly in `cdro predict photos | head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    start_lean()
    name = options.pop("command")
    run(lambda: getattr(import_module(f"cdro.cli.{name}"), name)(**options))
