"""Running a model that the user already has: ours, transformers', timm's, or a function."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from cdro.core.arrays import Ints
from cdro.core.errors import CdroError, first_line, some
from cdro.core.text import counted
from cdro.data.image_sets import Images
from cdro.deploy.classifier import Classifier
from cdro.encoders.compute import choose_device
from cdro.encoders.fetch import from_timm
from cdro.encoders.settings import ComputeSettings
from cdro.runtime.parallel import in_parallel, progress
from cdro.training.model import ABOUT, Model

BATCH, SIDE = 16, 1024  # only an image of over four times SIDE is made smaller
Predictor = Callable[[list[Image.Image]], Any]


def load_model(model: Any, compute: ComputeSettings) -> Classifier | Predictor:
    """`model` may be a name, a folder or an object. No code is run from a folder or the hub."""
    if isinstance(model, str | os.PathLike):
        if Path(model, ABOUT).exists():
            return Classifier(Model.load(Path(model)), compute.device)
        if inside := sorted(str(found.parent) for found in Path(model).glob(f"*/{ABOUT}")):
            raise CdroError(
                f"{model} is not a model, but holds some.", f"Name one: {some(inside)}."
            )
        try:
            return _pretrained(os.fspath(model), choose_device(compute.device))
        except CdroError:
            raise
        except Exception as error:  # the hub, timm and transformers share no narrower base
            cause = f"Could not load {model} as a classifier. {first_line(error)}"
            raise CdroError(cause, "Give a table of its predictions in its place.") from error
    if isinstance(model, Classifier):
        return model
    if hasattr(model, "pretrained_cfg"):
        return _timm(model)
    if hasattr(model, "config") and isinstance(model, torch.nn.Module):
        return _transformers(model)
    if isinstance(model, torch.nn.Module) or not callable(model):
        advice = "Wrap it in a function from a list of Pillow images to their classes."
        raise CdroError(f"cdro cannot tell how a {type(model).__name__} takes its images.", advice)
    return model


def predict(
    model: Classifier | Predictor, images: Images, rows: Ints, classes: list[str]
) -> list[str]:
    """The name that the model gives each of `rows`."""
    if isinstance(model, Classifier):
        blocks = model.encoder.encode(images, rows)
        best = np.concatenate([model.model.head.probabilities(b).argmax(axis=1) for b in blocks])
        return [model.classes[code] for code in best]
    names: list[str] = []
    with progress("Predicting", len(rows)) as bar, torch.no_grad():
        for batch in in_parallel(lambda row: images.open(row, SIDE), rows, BATCH):
            names += _names(model(batch), len(batch), len(classes))
            bar.update(len(batch))
    return names


def _names(output: Any, images: int, classes: int) -> list[str]:
    """From classes, from scores for each class in sorted order, or from a transformers pipeline."""
    found = np.array(_without_tensors(output), object)
    if found.ndim == 2 and found.size and isinstance(found[0, 0], dict):
        found = np.array([row[0]["label"] for row in found], object)
    with suppress(TypeError, ValueError):  # they are not numbers
        if found.shape == (images, classes) and np.isfinite(found.astype(float)).all():
            return [f"label_{best}" for best in found.astype(float).argmax(axis=1)]
    if found.shape != (images,):
        given = counted(images, "image")
        cause = f"For {given}, the model gave the shape {found.shape}, or not numbers."
        raise CdroError(
            cause, f"Give a class for each image, or a score for each of {classes} classes."
        )
    return [*map(str, found)]


def _without_tensors(output: Any) -> Any:
    if isinstance(output, list | tuple):
        return [*map(_without_tensors, output)]
    return output.tolist() if isinstance(output, torch.Tensor) else output


def _pretrained(name: str, device: str) -> Predictor:
    config = Path(name, "config.json")
    saved_by_timm = config.exists() and '"pretrained_cfg"' in config.read_text("utf-8")
    if saved_by_timm or (from_timm(name) and not Path(name).exists()) or name.startswith("hf-hub:"):
        import timm

        source = f"local-dir:{name}" if saved_by_timm else name.removeprefix("timm/")
        return _timm(timm.create_model(source, pretrained=True).to(device))
    from transformers import AutoModelForImageClassification

    options: Any = {"trust_remote_code": False, "output_loading_info": True}
    model, loading = AutoModelForImageClassification.from_pretrained(name, **options)
    if missing := sorted(loading["missing_keys"]):
        cause = f"{name} has no trained classifier: it lacks {missing[0]}."
        raise CdroError(cause, "Name a model that was trained on your classes.")
    return _transformers(model.to(device))


def _transformers(model: Any) -> Predictor:
    from transformers import AutoImageProcessor

    try:
        processor = AutoImageProcessor.from_pretrained(model.name_or_path, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = f"No image processor was found for the model. {first_line(error)}"
        raise CdroError(
            cause, "Save one in its folder, or give a pipeline or a function."
        ) from error

    def run(images: list[Image.Image]) -> list[str]:
        inputs = processor(images, return_tensors="pt").to(model.device, model.dtype)
        with _evaluating(model):
            return [
                model.config.id2label[best] for best in model(**inputs).logits.argmax(1).tolist()
            ]

    return run


def _timm(model: Any) -> Predictor:
    from timm import data

    transform = data.create_transform(**data.resolve_model_data_config(model))  # type: ignore[attr-defined]
    names = model.pretrained_cfg.get("label_names")
    if not names and (subset := data.infer_imagenet_subset(model)):  # type: ignore[attr-defined]
        names = data.ImageNetInfo(subset).label_descriptions()  # type: ignore[attr-defined]
    if not model.num_classes:
        raise CdroError(
            "The timm model has no classifier.", "Give one that was trained on your classes."
        )

    def run(images: list[Image.Image]) -> list[str]:
        batch = torch.stack([*map(transform, images)]).to(next(model.parameters()))
        with _evaluating(model):
            return [
                names[best] if names else f"label_{best}"
                for best in model(batch).argmax(1).tolist()
            ]

    return run


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    """The caller's model is left in the mode that it was in."""
    modes = {layer: layer.training for layer in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode
