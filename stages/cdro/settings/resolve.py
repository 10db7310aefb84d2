"""The user's parameters laid over the presets, and checked before any long work."""

from pathlib import Path

from PIL import ImageColor
from pydantic import ValidationError

from cdro.errors import CdroError, suggest
from cdro.settings.params import DEFAULTS, SECTIONS, Tree, choose, read_yaml, without_nulls
from cdro.settings.schema import Settings

PRESETS = read_yaml(Path(__file__).with_name("presets.yaml"))
DEFAULT_ROOT = Path(PRESETS["common"]["data"]["root"])


def resolve(params: Tree) -> Settings:
    """Complete settings from the contents of a params.yaml."""
    user = without_nulls(params)
    dataset = PRESETS["datasets"][choose("dataset", user["dataset"], PRESETS["datasets"])]
    dataset = PRESETS["digits"] | dataset
    tree = _overlay([PRESETS["common"], dataset, *_recipe(user, dataset)], user)

    data = tree["data"]
    painted = {
        name: _palette(data.pop("palette")) if values == "palette" else values
        for name, values in dataset["painted"].items()
    }
    data |= {"reader": dataset["reader"], "painted": painted}
    data["download"] = Path(str(data["root"])) == DEFAULT_ROOT
    tree["concepts"] |= _concept_source(user, painted)
    tree["dro"]["method"] = user["method"]
    tree["erm"]["seed"] = tree["dro"]["seed"] = user["seed"]
    # The joint rule draws nothing at random, so another seed need not rerun it.
    tree["labels"]["seed"] = user["seed"] if tree["labels"]["rule"] == "published" else 0
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise CdroError(_explain(error)) from error


def _recipe(user: Tree, dataset: Tree) -> list[Tree]:
    name = choose("recipe", user["recipe"], ["tuned", "paper"])
    variant = dataset["paper"] if name == "paper" else "scratch"
    return [PRESETS[name]["common"], PRESETS[name][variant]]


def _overlay(presets: list[Tree], user: Tree) -> Tree:
    tree: Tree = {section: {} for section in SECTIONS}
    for section, values in tree.items():
        trains = section in ("erm", "dro")
        for preset in presets:
            values |= preset.get("training", {}) if trains else {}
            values |= preset.get(section, {})
        given = user[section]
        for name in sorted(given.keys() - values.keys()):
            raise CdroError(
                f"{section}.{name} has no effect with dataset={user['dataset']}, "
                f"prompt={user['prompt']}, recipe={user['recipe']} and method={user['method']}.\n"
                f"Set it to null. What applies in {section}: {', '.join(values)}."
            )
        budgets = given.keys() & {"epochs", "steps"} if trains else set()
        if len(budgets) > 1:
            raise CdroError(f"{section}.epochs and {section}.steps are both set. Make one null.")
        values |= {"epochs": None, "steps": None} if budgets else {}
        values |= given
    return tree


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


def _concept_source(user: Tree, painted: dict[str, list[str]]) -> Tree:
    figures = PRESETS["figures"]
    prompt = choose("prompt", user["prompt"], [*figures, "in_distribution"])
    if prompt == "in_distribution":
        return {"in_distribution": True}
    return {"drawing": {"figure": figures[prompt], "painted": painted}}


def _explain(error: ValidationError) -> str:
    """One line for each wrong setting, under the name that it has in params.yaml."""
    lines = {}
    for fault in error.errors():
        section, *_, key = (str(part) for part in fault["loc"])
        name = key if key in DEFAULTS and key not in SECTIONS[section] else f"{section}.{key}"
        advice = f"{fault['msg'].replace('Input', 'It')}."
        if fault["type"] == "literal_error":
            advice = suggest(fault["input"], fault["ctx"]["expected"].split("'")[1::2])
        if fault["type"] == "string_pattern_mismatch":
            advice = suggest(fault["input"], ["auto", "cpu", "cuda", "cuda:1", "mps"])
        lines[name] = f"{name}: {fault['input']!r} is not allowed. {advice}"
    return "\n".join(lines.values())
