"""When a setting has an effect. A declaration's `needs` names one of these conditions."""

from cdro.config.params import Tree
from cdro.config.settings import DECLARED
from cdro.core.errors import CdroError
from cdro.training.methods import METHODS, Method


class NoEffectError(CdroError):
    def __init__(self, ignored: dict[str, str]) -> None:
        lines = [f"{name} has no effect here: it needs {need}." for name, need in ignored.items()]
        super().__init__("\n".join(lines), "Leave it out, or set it back to its default.")
        self.names = list(ignored)


def unmet_needs(
    dataset: Tree, source: str, model: Tree, method: Method, values: Tree, in_project: bool
) -> Tree:
    """Each setting that this run would ignore, with what it needs, in words."""
    any_depth = values["labels.rule"] != "published" and not values.get("labels.depth")
    reader, painted = dataset["reader"], dataset.get("painted", [])
    images, balanced = reader != "embeddings", method.groups != "no"
    searched = "search", "discover"
    unmet: dict[str, str] = {}
    for name, field in DECLARED.items():
        trains_body = not model["frozen"] and not (method.head_only and name.startswith("dro."))
        conditions = {
            "": (True, ""),
            "images": (images, "images, not embeddings"),
            "project": (in_project, "a DVC project"),
            "files": (images and reader != "embedded_digits", "files: set dataset to custom"),
            "own data": (reader == "custom", "your own images: set dataset to custom"),
            "own table": (
                reader in ("custom", "embeddings"),
                "your own data: set dataset to custom",
            ),
            "random data": (not dataset.get("fixed") or source == "examples", "splits to make"),
            "digits": (bool(painted), "a data set of digits"),
            "colours": ("colour" in painted, "coloured digits"),
            "examples": (source == "examples", "prompt=in_distribution"),
            "no pictures": (images and source != "folder", "an empty concepts.folder"),
            "made concepts": (source in (*searched, "drawn", "generate"), "concepts from a prompt"),
            "prompts": (source in ("search", "generate"), "prompts in words"),
            "search": (source in searched, "concepts.source=search, or discovery"),
            "discovery": (source == "discover", "prompt=discovered, or cdro discover"),
            "generator": (source == "generate", "concepts that are generated from a prompt"),
            "pretrained": (images and model["backbone"] != "lenet", "a pretrained backbone"),
            "trained body": (trains_body, "a backbone that trains"),
            "frozen body": (not trains_body, "a frozen backbone"),
            "second look": (
                images and model["frozen"] and source not in searched and any_depth,
                "pictures of the concept, a frozen backbone, the joint rule and no labels.depth",
            ),
            "Group DRO": (method.group_dro, "a method with the Group DRO loss"),
            "our method": (method is METHODS["concept_dro"], "method=concept_dro"),
            "balanced body": (balanced and trains_body, "groups, and a backbone that trains"),
            "balanced head": (balanced and not trains_body, "groups, and a frozen backbone"),
        }
        met, need = conditions[field.json_schema_extra["needs"]]
        unmet |= {} if met else {name: need}
    return unmet
