"""Other ways to DINOv2-small's features, and DFR on them. This file runs in the peers' environment."""

import os
from functools import cache
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.data import DataLoader
from torchvision import transforms

import rivals
from worker import rate

NAME, SIZE, RESIZE = "facebook/dinov2-small", 168, 192
BICUBIC = transforms.InterpolationMode.BICUBIC
PREPARE = transforms.Compose(
    [
        transforms.Resize(RESIZE, BICUBIC),
        transforms.CenterCrop(SIZE),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)


@cache
def network(library, cast=False):
    """timm's has random weights, which take as long."""
    if library == "timm":
        import timm

        model = timm.create_model("vit_small_patch14_dinov2", img_size=SIZE, num_classes=0)
    else:
        from transformers import AutoModel

        model = AutoModel.from_pretrained(NAME)
    return model.eval().to(rivals.DEVICE, torch.bfloat16 if cast else torch.float32)


@torch.inference_mode()
def features(data, autocast, library="transformers", batch_size=8, workers=0, cast=False):
    data.transform, model, found = PREPARE, network(library, cast), []
    for images, *_ in DataLoader(data, batch_size, num_workers=workers):
        with torch.autocast(rivals.DEVICE.type, torch.bfloat16, autocast and not cast):
            output = model(images.to(rivals.DEVICE, torch.bfloat16 if cast else torch.float32))
        found.append(getattr(output, "pooler_output", output).float().cpu())
    return torch.cat(found)


def loop(file, settings, **options):
    data = rivals.Images(file)
    return rate(len(data), lambda: features(data, **options))


def fiftyone(file, settings, batch_size, workers, autocast):
    os.environ["FIFTYONE_DO_NOT_TRACK"] = "true"
    import fiftyone
    from fiftyone.utils.transformers import FiftyOneTransformer, FiftyOneTransformerConfig

    fiftyone.config.show_progress_bars = False
    sizes = {"size": {"shortest_edge": RESIZE}, "crop_size": {"height": SIZE, "width": SIZE}}
    about = {
        "name_or_path": NAME,
        "transformers_processor_kwargs": sizes | {"return_tensors": "pt"},
    }
    model = FiftyOneTransformer(
        FiftyOneTransformerConfig(about | {"model": network("transformers")})
    )
    images = fiftyone.Dataset.from_images(np.load(file)["images"].tolist())
    options = {"batch_size": batch_size, "num_workers": workers, "skip_failures": False}
    with torch.autocast(rivals.DEVICE.type, torch.bfloat16, autocast):
        return rate(len(images), lambda: images.compute_embeddings(model, **options))


def dfr(file, seed, **options):
    """SpuCo's DFR, on val's true groups. It needs no training image. Returns test's worst group."""
    from spuco.last_layer_retrain import DFR

    splits = np.load(file)["splits"]
    val, test = (rivals.Images(file, splits == split) for split in (1, 2))
    encoded = features(val, **options), torch.as_tensor(val.labels), torch.as_tensor(val.groups)
    made = DFR("val", SimpleNamespace(), data_for_scaler=[], validation_set=None)
    made.encode_dataset = lambda _: encoded  # its own loop is slower than the one above
    np.random.seed(seed)  # noqa: NPY002
    with patch("random.sample", lambda among, count: Random(seed).sample(sorted(among), count)):
        made.train()  # which samples from a set, as Python did until 3.11
    _, weight, bias, scaler = made.linear_model
    right = (scaler.transform(features(test, **options)) @ weight[0] + bias > 0) == test.labels
    return min(right[test.groups == group].mean() for group in np.unique(test.groups))
