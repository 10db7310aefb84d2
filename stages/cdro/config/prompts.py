"""The settings that name a shortcut: what is painted on digits, and the prompts."""

import re

from PIL import ImageColor

from cdro.config.params import PRESETS, Tree, mapping
from cdro.config.settings import Choices
from cdro.core.errors import CdroError, choose
from cdro.core.limits import check_values


def paintable(dataset: Tree, palette: object) -> dict[str, list[str]]:
    """The values of every attribute that can be painted."""
    return {"colour": _palette(palette)} | PRESETS["values"] | dataset.get("values", {})


def prompts_for(choices: Choices, dataset: Tree) -> Tree | None:
    """The chosen prompts as lists, by attribute and value. None if it names no prompts."""
    own = mapping(choices.prompts, "prompts")
    known = dataset.get("prompts", {}) | own
    names = dict.fromkeys([*PRESETS["figures"], "in_distribution", "discovered", *known])
    name = choose("prompt", choices.prompt, names)
    if name not in known:
        return None
    if not mapping(known[name], f"prompts.{name}"):
        raise CdroError(f"prompts.{name} is empty. Write it as {{attribute: {{value: prompt}}}}.")
    return {_name(key): _values(v, f"prompts.{name}.{key}") for key, v in known[name].items()}


def _values(given: object, setting: str) -> dict[str, list[str]]:
    values = {}
    owners: dict[str, object] = {}
    for value, prompts in mapping(given, setting).items():
        texts = prompts if isinstance(prompts, list | tuple) else [prompts]
        if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
            cause = f"{setting}.{value} should be a prompt or a list of them, not {prompts!r:.80}."
            raise CdroError(cause)
        for text in texts:
            if owners.setdefault(" ".join(text.lower().split()), value) != value:
                cause = f"{setting}: two values share the prompt {text!r}, so cannot be told apart."
                raise CdroError(cause, "Give each value its own.")
        values[_name(value)] = list(dict.fromkeys(texts))
    if len(values) < 2:
        cause = f"{setting} needs two or more values. Add the alternative, or the lack of it."
        raise CdroError(cause)
    check_values(len(values), setting)
    return dict(sorted(values.items()))


def _name(key: object) -> str:
    if not re.fullmatch(r"[^./\\][^/\\]*", str(key)):
        raise CdroError(f"prompts: {key!r} names a folder, so it takes no slash or leading dot.")
    return str(key)


def _palette(setting: object) -> list[str]:
    palettes = PRESETS["palettes"]
    advice = "Give 2 to 10 colours in quotes, such as ['#ff0000', 'blue'], or a palette's name."
    if not isinstance(setting, list):
        return list(palettes[choose("data.palette", setting, palettes)])
    try:
        colours = [ImageColor.getrgb(str(colour))[:3] for colour in setting]
    except ValueError as error:
        raise CdroError(f"data.palette: {error}. {advice}") from error
    if len(set(colours)) < len(colours) or not 2 <= len(colours) <= 10:
        raise CdroError(f"data.palette: {setting} repeats a colour, or is the wrong size. {advice}")
    return [f"#{bytes(colour).hex()}" for colour in colours]
