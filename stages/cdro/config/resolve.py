"""The user's settings laid over the presets, and checked before any long work."""

from typing import Any, TypeVar

from pydantic import ValidationError

from cdro.config.conditions import NoEffectError, unmet_needs
from cdro.config.params import PRESETS, Tree, given_in
from cdro.config.prompts import paintable, prompts_for
from cdro.config.settings import DECLARED, Choices, Settings
from cdro.core.errors import CdroError, choose, suggest
from cdro.encoders.settings import DEVICES
from cdro.storage.records import Record
from cdro.training.methods import METHODS, Method

FALSE = ("false", "f", "no", "n", "off", "0")  # as pydantic reads a bool
Kind = TypeVar("Kind", bound=Record)


def resolve(params: object, embeddings: bool = False, project: Tree | None = None) -> Settings:
    """Complete settings. `project` has the paths that a DVC project falls back on."""
    given = given_in(params)
    choices = _validate(Choices, {name: v for name, v in given.items() if "." not in name})
    dataset = PRESETS["datasets"][choose("dataset", choices.dataset, PRESETS["datasets"])]
    dataset = PRESETS["embeddings"] if embeddings else PRESETS["kinds"][dataset["kind"]] | dataset
    recipe = PRESETS[choose("recipe", choices.recipe, ["tuned", "paper"])]
    method = METHODS[choose("method", choices.method, METHODS)]
    prompts = prompts_for(choices, dataset)
    source = _concept_source(choices, given, prompts, dataset)
    model = _model(given, dataset, recipe)
    if source == "discover" and model["backbone"] == "lenet":
        raise CdroError("Discovery needs a pretrained backbone.", "Set model.backbone to one.")

    searching = PRESETS["searching" if source in ("search", "discover") else "drawing"]
    concepts = recipe["generation"] if source == "generate" else searching
    presets = [dataset, concepts, *_training_presets(model, dataset, recipe, method)]
    values = (project or {}) | {name: v for preset in presets for name, v in _flat(preset).items()}
    unmet = unmet_needs(dataset, source, model, method, values | given, project is not None)
    changed = (name for name, value in given.items() if value != DECLARED[name].default)
    if ignored := {name: unmet[name] for name in changed if name in unmet}:
        raise NoEffectError(ignored)
    values = {name: value for name, value in values.items() if name not in unmet}

    tree: Tree = {section: {} for section in Settings.model_fields}
    for name, value in (values | _with_one_budget(given)).items():
        section, _, key = name.rpartition(".")
        tree.get(section, {})[key] = value
    tree["data"] |= {"reader": dataset["reader"], "download": "data.root" not in given}
    _describe_concepts(tree, source, choices.prompt, dataset, prompts)
    cropping = {"resize", "squash"} & tree["model"].keys()
    tree["model"]["whole"] = dataset["reader"] == "custom" and not cropping
    tree["erm"]["seed"] = tree["dro"]["seed"] = choices.seed
    tree["dro"]["method"] = choices.method
    if tree["labels"]["rule"] == "published":  # the joint rule draws nothing at random
        tree["labels"]["seed"] = choices.seed
    settings = _validate(Settings, tree)
    if settings.labels.second_backbone == "lenet":
        raise CdroError("labels.second_backbone: lenet has no pretrained weights. Name another.")
    checking = settings.model.frozen and not settings.labels.vouched
    settings = settings.updated("labels", check_labels=checking)
    root, folder = settings.data.root.resolve(), settings.concepts.folder
    if dataset["reader"] == "custom" and folder and folder.resolve().is_relative_to(root):
        cause = f"concepts.folder lies in data.root, {root}, where it would count as a class."
        raise CdroError(cause, "Move it out, or set data.root to a table.")
    if source == "examples":
        return settings.updated("concepts", count=settings.data.examples, seed=settings.data.seed)
    return settings


def _concept_source(choices: Choices, given: Tree, prompts: Tree | None, dataset: Tree) -> str:
    if choices.prompt == "in_distribution":
        return "examples"
    if "concepts.folder" in given:
        return "folder"
    if not prompts:
        drawn = "drawn" if "painted" in dataset else "none"
        return "discover" if choices.prompt == "discovered" else drawn
    for_generator = any(DECLARED[name].json_schema_extra["needs"] == "generator" for name in given)
    generates = for_generator or choices.recipe == "paper" or "painted" in dataset
    source = given.get("concepts.source", "generate" if generates else "search")
    return choose("concepts.source", source, ["search", "generate"])


def _model(given: Tree, dataset: Tree, recipe: Tree) -> Tree:
    """The backbone's name, and whether it is frozen."""
    model = dataset["model"] | recipe.get(dataset["paper"], {}).get("model", {})
    model = {key: given.get(f"model.{key}", model[key]) for key in ("backbone", "frozen")}
    if model["backbone"] == "lenet" and given.get("model.frozen"):
        cause = "model.frozen: lenet has no pretrained weights to freeze. Set it to preset."
        raise CdroError(cause)
    trains = model["backbone"] == "lenet" or str(model["frozen"]).lower() in FALSE
    return model | {"frozen": dataset["reader"] == "embeddings" or not trains}


def _training_presets(model: Tree, dataset: Tree, recipe: Tree, method: Method) -> list[Tree]:
    """The published settings of this data set, or the tuned ones for what is trained."""
    own = {"model": model | {"size": recipe.get("sizes", {}).get(str(model["backbone"]))}}
    if published := recipe.get(dataset["paper"]):
        return [recipe["common"], published, own]
    pretrained = "frozen" if model["frozen"] else "fine_tuned"
    kind = "scratch" if model["backbone"] == "lenet" else pretrained
    presets = [recipe["common"], recipe[kind], dataset.get(kind, {}), own]
    if method.head_only:
        head = recipe["common"]["training"] | recipe["frozen"]["training"] | recipe["frozen"]["dro"]
        presets.append({"dro": head})
    return presets


def _flat(preset: Tree) -> Tree:
    """`training` holds what `erm` and `dro` share."""
    shared = {section: preset.get("training", {}) for section in ("erm", "dro")}
    sections = ((s, shared.get(s, {}) | preset.get(s, {})) for s in Settings.model_fields)
    return {f"{section}.{key}": value for section, own in sections for key, value in own.items()}


def _with_one_budget(given: Tree) -> Tree:
    """The user's epochs replace a preset's steps, and the other way round."""
    cleared: Tree = {}
    for names in ({f"{section}.epochs", f"{section}.steps"} for section in ("erm", "dro")):
        if names <= given.keys():
            raise CdroError(f"{' and '.join(sorted(names))} are both set. Set one to preset.")
        cleared |= dict.fromkeys(names if names & given.keys() else ())
    return cleared | given


def _describe_concepts(tree: Tree, source: str, level: str, dataset: Tree, prompts: Any) -> None:
    """Fill in what is painted on digits, and what is drawn, generated or searched for."""
    data, concepts = tree["data"], tree["concepts"]
    values = paintable(dataset, data.get("palette", "paper"))
    data["painted"] = {name: values[name] for name in dataset.get("painted", [])}
    names, words = (_as_list(concepts.get(key, [])) for key in ("attributes", "words"))
    concepts |= {"source": source, "attributes": names, "words": words}
    if source in ("generate", "search", "discover"):
        concepts["device"] = str(tree["compute"].get("device", "auto"))
    if source in ("search", "discover"):
        concepts["precision"] = tree["compute"].get("precision", "auto")
    if source in ("generate", "search"):
        concepts["prompts"] = _only(names or list(prompts), prompts)
    if source == "discover" and names:
        raise NoEffectError({"concepts.attributes": "concepts that you name"})
    if source == "drawn":
        figure = PRESETS["figures"][level]
        concepts |= {"painted": _only(names or dataset["painted"], values), "figure": figure}


def _as_list(given: object) -> list[object]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _only(names: list[object], attributes: Tree) -> Tree:
    return {str(n): attributes[choose("concepts.attributes", n, attributes)] for n in names}


def _validate(kind: type[Kind], tree: Tree) -> Kind:
    """The error has one line for each wrong setting, under the name that it has in params.yaml."""
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        lines = {}
        for fault in error.errors():
            name = ".".join(map(str, fault["loc"][:2]))
            advice = f"{fault['msg'].replace('Input', 'It')}."
            if fault["type"] in ("int_type", "float_type") and isinstance(fault["input"], str):
                advice = "Write a plain number, such as 0.001 or 2000, with no quotation marks."
            if fault["type"] == "literal_error":
                advice = suggest(fault["input"], fault["ctx"]["expected"].split("'")[1::2])
            if fault["type"] == "string_pattern_mismatch":
                advice = suggest(fault["input"], DEVICES)
            lines[name] = f"{name}: {fault['input']!r} is not allowed. {advice}"
        raise CdroError("\n".join(lines.values())) from error
