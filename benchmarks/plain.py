"""The usual way to train: a Dataset that transforms one image at a time, behind a DataLoader."""

import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision import transforms


class Images(Dataset):
    def __init__(self, pixels, labels, groups):
        self.pixels, self.labels, self.groups = pixels, labels, groups
        self.transform = transforms.Compose(
            [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.5] * 3)]
        )

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, row):
        return self.transform(Image.fromarray(self.pixels[row])), self.labels[row], self.groups[row]


def lenet(classes):
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, classes)),
    )


def train(model, data, settings, *, robust, workers, device="cpu"):
    """SGD with momentum, on the mean loss or on Group DRO's. Yields after each epoch."""
    sizes = torch.bincount(torch.as_tensor(data.groups))
    sampler = WeightedRandomSampler(1 / sizes[data.groups], len(data)) if robust else None
    forked = {"num_workers": workers, "multiprocessing_context": "fork"} if workers else {}
    loader = DataLoader(data, settings.batch_size, not robust, sampler, **forked)
    optimizer = torch.optim.SGD(
        model.to(device).parameters(), settings.lr, momentum=0.9, weight_decay=settings.weight_decay
    )
    weights = torch.ones(len(sizes), device=device)
    for _ in range(settings.epochs):
        model.train()
        total = 0.0
        for images, labels, groups in loader:
            logits = model(images.to(device))
            losses = nn.functional.cross_entropy(logits, labels.to(device), reduction="none")
            loss = losses.mean()
            if robust:
                members = nn.functional.one_hot(groups.to(device), len(sizes)).float()
                means = losses @ members / members.sum(0).clamp_min(1)
                weights = weights * torch.exp(0.01 * means.detach())
                weights /= weights.sum()
                loss = weights @ means
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        yield total / len(loader)
