"""The user's parameters laid over the presets, and checked before any long work."""

from pathlib import Path

from pydantic import ValidationError

from cdro.errors import CdroError, choose, suggest
from cdro.settings.concepts import paintable, prompts_for
from cdro.settings.params import DEFAULTS, GENERATION, PATHS, PRESETS, SECTIONS, Tree, without_nulls
from cdro.settings.schema import DEVICES, Settings


def resolve(params: Tree) -> Settings:
    """Complete settings from the contents of a params.yaml."""
    user = without_nulls(params)
    if _is_default(user, "model", "weights"):  # which is there only because DVC needs a path
        user["model"].pop("weights", None)
    dataset = PRESETS["datasets"][choose("dataset", user["dataset"], PRESETS["datasets"])]
    dataset = PRESETS["kinds"][dataset["kind"]] | dataset
    recipe = PRESETS[choose("recipe", user["recipe"], ["tuned", "paper"])]
    # A folder that the user has named never gives way to other concepts.
    makes_concepts = _is_default(user, "concepts", "folder") and user["prompt"] != "in_distribution"
    prompts = prompts_for(user, dataset)
    maker = recipe["generation"] if prompts else PRESETS["drawing"] if "painted" in dataset else {}
    maker = maker if makes_concepts else {}

    tree = _merge(
        [
            {s: PATHS[s] for s in ("data", "concepts")},
            PRESETS["common"],
            dataset,
            {"concepts": maker},
            *_recipe(user, dataset, recipe),
        ]
    )
    for name in PRESETS["methods"][choose("method", user["method"], PRESETS["methods"])]:
        tree["dro"].pop(name, None)
    _apply(user, tree)

    data, concepts = tree["data"], tree["concepts"]
    unread = {
        "root": dataset["reader"] == "embedded_digits",
        "images": dataset["reader"] != "custom",
    }
    for name, ignored in unread.items():
        if ignored and not _is_default(user, "data", name):
            raise CdroError(
                f"data.{name} has no effect with dataset {user['dataset']}.\n"
                f"For your own images, set dataset to custom. Or set it back to {PATHS['data'][name]}."
            )
    values = paintable(dataset, data.pop("palette", "paper"))
    data["painted"] = {name: values[name] for name in dataset.get("painted", [])}
    data |= {"reader": dataset["reader"], "download": _is_default(user, "data", "root")}
    concepts["in_distribution"] = user["prompt"] == "in_distribution"
    if not isinstance(concepts["attributes"], list):
        concepts["attributes"] = [concepts["attributes"]]
    if maker and prompts:
        chosen = _only(concepts["attributes"] or list(prompts), prompts)
        concepts["generation"] = {name: concepts.pop(name) for name in GENERATION}
        concepts["generation"] |= {"prompts": chosen, "device": str(tree["compute"]["device"])}
    elif maker:
        chosen = _only(concepts["attributes"] or dataset["painted"], values)
        concepts["drawing"] = {"figure": PRESETS["figures"][user["prompt"]], "painted": chosen}
    tree["dro"]["method"] = user["method"]
    tree["erm"]["seed"] = tree["dro"]["seed"] = user["seed"]
    # The joint rule draws nothing at random, so another seed need not rerun it.
    tree["labels"]["seed"] = user["seed"] if tree["labels"]["rule"] == "published" else 0
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise CdroError(_explain(error)) from error


def _is_default(user: Tree, section: str, name: str) -> bool:
    default = PATHS[section][name]
    return Path(str(user[section].get(name, default))) == Path(default)


def _only(names: list[object], attributes: Tree) -> Tree:
    return {str(n): attributes[choose("concepts.attributes", n, attributes)] for n in names}


def _recipe(user: Tree, dataset: Tree, recipe: Tree) -> list[Tree]:
    """The recipe's presets, which depend on the model."""
    published = recipe.get(dataset["paper"], {})
    model = dataset["model"] | published.get("model", {}) | user["model"]
    if model["backbone"] == "lenet":
        if user["model"].get("frozen"):
            raise CdroError(
                "model.frozen: lenet has no pretrained weights to freeze. Make it null."
            )
        kind, options = "scratch", {"frozen": False, "mean": None}
    else:
        kind = "frozen" if model["frozen"] else "fine_tuned"
        options = dict.fromkeys(["weights", "mean", "size", "resize", "squash"])
        options["size"] = recipe.get("sizes", {}).get(str(model["backbone"]))
    presets = [{"model": options}, recipe["common"], published or recipe[kind]]
    presets.append({} if published else dataset.get(kind, {}))
    if user["method"] == "dfr" and not published:  # which trains a head alone, whatever ERM trains
        presets.append({"dro": recipe["common"]["training"] | recipe["frozen"]["training"]})
        presets.append({"dro": recipe["frozen"]["dro"]})
    return presets


def _merge(presets: list[Tree]) -> Tree:
    tree: Tree = {section: {} for section in SECTIONS}
    for preset in presets:
        for section, values in tree.items():
            values |= preset.get("training", {}) if section in ("erm", "dro") else {}
            values |= preset.get(section, {})
    return tree


def _apply(user: Tree, tree: Tree) -> None:
    for section, values in tree.items():
        given = user[section]
        for name in sorted(given.keys() - values.keys()):
            raise CdroError(
                f"{section}.{name} has no effect with this dataset, prompt, concepts.folder, model, "
                f"recipe and method.\nSet it to null. What applies in {section}: {', '.join(values)}."
            )
        budgets = given.keys() & {"epochs", "steps"} if "epochs" in values else set()
        if len(budgets) > 1:
            raise CdroError(f"{section}.epochs and {section}.steps are both set. Make one null.")
        values |= {"epochs": None, "steps": None} if budgets else {}
        values |= given


def _explain(error: ValidationError) -> str:
    """One line for each wrong setting, under the name that it has in params.yaml."""
    lines = {}
    for fault in error.errors():
        section, *_, key = (part for part in fault["loc"] if isinstance(part, str))
        name = key if key in DEFAULTS and key not in SECTIONS[section] else f"{section}.{key}"
        advice = f"{fault['msg'].replace('Input', 'It')}."
        if fault["type"] == "literal_error":
            advice = suggest(fault["input"], fault["ctx"]["expected"].split("'")[1::2])
        if fault["type"] == "string_pattern_mismatch":
            advice = suggest(fault["input"], DEVICES)
        lines[name] = f"{name}: {fault['input']!r} is not allowed. {advice}"
    return "\n".join(lines.values())
