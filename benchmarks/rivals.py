"""The other ways to train with Group DRO. This file runs in the peers' environment, without cdro.

Each trainer takes a model, a data set and SGD's settings, and yields after every epoch.
"""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision import models, transforms

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class Images(Dataset):
    """One image at a time: digits from an array, or photographs from JPEG files."""

    def __init__(self, file, rows=slice(None)):
        arrays = np.load(file)
        self.images, self.labels, self.groups = (
            arrays[n][rows] for n in ("images", "labels", "groups")
        )
        self.files = self.images.ndim == 1
        crop = [transforms.Resize(256), transforms.CenterCrop(224)] if self.files else []
        scale = [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.5] * 3)]
        self.transform = transforms.Compose([*crop, *scale])

    def __len__(self):
        return len(self.labels)

    def open(self, row):
        image = self.images[row]
        return Image.open(image).convert("RGB") if self.files else Image.fromarray(image)

    def __getitem__(self, row):
        return self.transform(self.open(row)), self.labels[row], self.groups[row]


def network(data):
    if data.files:
        return models.resnet50(num_classes=2).to(DEVICE)
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 5)),
    ).to(DEVICE)


def sgd(model, settings):
    return torch.optim.SGD(model.parameters(), settings.lr, 0.9, weight_decay=settings.weight_decay)


def plain(model, data, settings, workers=0, robust=True):
    """A DataLoader loop of the kind that group_DRO has."""
    sizes = torch.bincount(torch.as_tensor(data.groups))
    sampler = WeightedRandomSampler(1 / sizes[data.groups], len(data)) if robust else None
    loader = DataLoader(data, settings.batch_size, not robust, sampler, num_workers=workers)
    optimizer, weights = sgd(model, settings), torch.ones(len(sizes), device=DEVICE)
    while True:
        model.train()
        for images, labels, groups in loader:
            logits = model(images.to(DEVICE))
            losses = nn.functional.cross_entropy(logits, labels.to(DEVICE), reduction="none")
            loss = losses.mean()
            if robust:
                members = nn.functional.one_hot(groups.to(DEVICE), len(sizes)).float()
                means = losses @ members / members.sum(0).clamp_min(1)
                weights = weights * torch.exp(0.01 * means.detach())
                weights /= weights.sum()
                loss = weights @ means
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()  # as such loops do, to log it
        yield


def spuco(model, data, settings):
    from spuco.datasets import GroupLabeledDatasetWrapper
    from spuco.robust_train import GroupDRO

    partition = {(g, 0): np.flatnonzero(data.groups == g).tolist() for g in np.unique(data.groups)}
    grouped = GroupLabeledDatasetWrapper(data, partition)
    trainer = GroupDRO(model, grouped, settings.batch_size, sgd(model, settings), 1, DEVICE)
    while True:
        yield trainer.train()


def wilds(model, data, settings):
    """WILDS's GroupDRO is in its repository's examples folder, which must be on PYTHONPATH."""
    from algorithms.groupDRO import GroupDRO
    from wilds.common.data_loaders import get_train_loader
    from wilds.common.grouper import CombinatorialGrouper
    from wilds.common.metrics.loss import ElementwiseLoss
    from wilds.datasets.wilds_dataset import WILDSDataset

    class Wrapped(WILDSDataset):
        _dataset_name, _data_dir, _split_scheme, _y_size = "benchmark", ".", "official", 1
        _y_array, _split_array = torch.as_tensor(data.labels), np.zeros(len(data))
        _metadata_array = torch.as_tensor(np.c_[data.groups, data.labels])
        _metadata_fields = ["group", "y"]

        def get_input(self, row):
            return data.open(row)

    whole = Wrapped(".", False, "official")
    grouper, train = (
        CombinatorialGrouper(whole, ["group"]),
        whole.get_subset("train", transform=data.transform),
    )
    even = {"uniform_over_groups": True, "grouper": grouper}
    loader = get_train_loader("standard", train, settings.batch_size, **even)
    config = SimpleNamespace(
        **vars(settings), device=DEVICE, uniform_over_groups=True, group_dro_step_size=0.01,
        optimizer="SGD", optimizer_kwargs={"momentum": 0.9}, max_grad_norm=None, scheduler=None,
        scheduler_metric_name=None, use_data_parallel=False, gradient_accumulation_steps=1,
        no_group_logging=True,
    )  # fmt: skip
    loss, model.needs_y = ElementwiseLoss(nn.CrossEntropyLoss(reduction="none")), False
    with patch("algorithms.groupDRO.initialize_model", return_value=model):  # it has no LeNet
        present = torch.bincount(torch.as_tensor(data.groups)) > 0
        algorithm = GroupDRO(config, None, grouper, loss, None, 1, present)
    while True:
        algorithm.train()
        for batch in loader:
            algorithm.update(batch)
        yield


@torch.inference_mode()
def predict(model, data, batch_size, workers=0):
    model.eval()
    loader = DataLoader(data, batch_size, num_workers=workers)
    return torch.cat([model(images.to(DEVICE)).argmax(1).cpu() for images, *_ in loader]).numpy()
