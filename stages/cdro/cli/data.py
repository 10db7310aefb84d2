"""The commands that take data: `inspect`, `fit`, `audit`, `discover` and `init`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cdro
from cdro.config.params import Tree, given_in, read_yaml, settings_from
from cdro.core.errors import CdroError
from cdro.project.init import make_project

OPTIONS = {"backbone": "model.backbone", "label": "data.label", "together": "data.together"}
OPTIONS |= {"known": "labels.known", "words": "concepts.words"}


def inspect(data: Path, **options: Any) -> None:
    print(cdro.read(settings=_params(data, **options)))


def fit(data: Path, out: Path, **options: Any) -> None:
    _run(cdro.fit, _params(data, **options), out)


def audit(
    data: Path, out: Path, predictions: Path | None, model: str | None, **options: Any
) -> None:
    if (predictions is None) == (model is None):
        raise CdroError("Give either --predictions or --model.")
    _run(cdro.audit, _params(data, **options), out, predictions=predictions, model=model)


def discover(data: Path, out: Path, predictions: Path | None, **options: Any) -> None:
    from cdro.discovery.result import check_destination

    check_destination(out)
    _save(cdro.discover(predictions=predictions, settings=_params(data, **options)), out)


def _run(job: Callable[..., Any], params: Tree, out: Path, **audited: Any) -> None:
    from cdro.report.result import check_destination

    check_destination(out, given_in(params).get("labels.known"), audit=bool(audited))
    _save(job(settings=params, **audited), out)


def _save(result: Any, out: Path) -> None:
    result.save(out)
    print(f"\n{result}\nOpen {out / 'report.html'} in a browser.")


def init(folder: Path, data: Path | None, **options: Any) -> None:
    make_project(folder, _params(data, **options))


def _params(data: Path | None, images: Path | None, changes: list[str], **options: Any) -> Tree:
    concepts, prompts = options.get("concepts"), options.get("prompts")
    if concepts and prompts:
        raise CdroError("Give --concepts or --prompt, not both: photographs replace prompts.")
    settings: Tree = {name: options[key] for key, name in OPTIONS.items() if options.get(key)}
    for change in changes:
        name, equals, value = change.partition("=")
        if not equals:
            raise CdroError(f"-S {change} should read like -S dro.lr=0.001.")
        settings[name.strip()] = read_yaml(value)
    return settings_from(data, _prompts(prompts) if prompts else concepts, images, settings)


def _prompts(given: list[str]) -> Tree:
    tree: Tree = {}
    for prompt in given:
        if not (parts := re.fullmatch(r"([^/=]+)/([^/=]+)=(.+)", prompt, re.DOTALL)):
            raise CdroError(f"--prompt {prompt!r} should read like 'backdrop/street=A street'.")
        attribute, value, text = (part.strip() for part in parts.groups())
        tree.setdefault(attribute, {}).setdefault(value, []).append(text)
    return tree
