from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from cdro.config.resolve import resolve
from cdro.core.errors import CdroError
from cdro.encoders.backbone import Backbone, lenet
from cdro.encoders.body import Body
from cdro.encoders.compute import Compute
from cdro.groups.groups import Groups
from cdro.storage.rows import Rows
from cdro.training import batches, checkpoint
from cdro.training.checkpoint import Checkpoint
from cdro.training.frozen import FrozenBody
from cdro.training.heads import Head
from cdro.training.loop import Trainer
from cdro.training.methods import Plan, even_groups
from cdro.training.objectives import Criterion, spread_within_classes
from cdro.training.optimizer import Optimizer
from cdro.wasserstein import logistic_risk

SEEDS = st.integers(0, 10**6)
CPU = Compute()
IMAGES = np.random.default_rng(0).integers(256, size=(140, 32, 32, 3), dtype=np.uint8)
LABELS, TRAIN, VAL = np.arange(140) % 2, np.arange(100), np.arange(100, 140)
GROUPS = Groups(list("abcde"), np.r_[4, LABELS[1:] * 2])  # two are empty, and one has one image
ERM = Plan(LABELS, TRAIN, VAL)
DRO = Plan(LABELS, TRAIN, VAL, GROUPS, even_groups(GROUPS, TRAIN, None), robust=True, judged=GROUPS)


def trainer(plan, inputs=IMAGES, **settings):
    torch.manual_seed(0)
    body, dro = Body(Backbone(lenet(), {})), resolve({"recipe": "paper", "dro": settings}).dro
    return Trainer(body, nn.Linear(84, 2), inputs, plan, dro, CPU)


def test_an_epoch_agrees_with_a_textbook_loop():
    ours = trainer(ERM, epochs=1, lr=0.05)
    net, head = deepcopy(ours.body.layers), deepcopy(ours.head)
    drawn = []
    cut = ours.batches
    ours.batches = lambda rows, size: drawn.append(rows) or cut(rows, size)
    ours.run()

    assert sorted(drawn[0]) == list(TRAIN)
    weights = [*net.parameters(), *head.parameters()]
    optimizer = torch.optim.SGD(weights, 0.05, momentum=0.9, weight_decay=5e-4)
    for rows in np.split(drawn[0], [32, 64, 96]):
        x = (torch.tensor(IMAGES[rows]).permute(0, 3, 1, 2) / 255 - 0.5) / 0.5
        x = F.max_pool2d(net.conv2(F.max_pool2d(net.conv1(x).relu(), 2)).relu(), 2)
        logits = head(net.fc2(net.fc1(x.flatten(1)).relu()).relu())
        optimizer.zero_grad()
        F.cross_entropy(logits, torch.tensor(LABELS[rows])).backward()
        optimizer.step()
    torch.testing.assert_close(list(ours.network.parameters()), weights, atol=1e-4, rtol=1e-3)


def test_the_best_checkpoint_by_worst_group_is_the_one_kept():
    ours = trainer(DRO, epochs=12, optimizer="adamw", lr=3e-3)
    history = ours.run()
    best = max(history.val_worst_group)
    assert history.val_worst_group[-1] < best
    assert history.val_worst_group[history.step.index(history.selected_step)] == best
    with torch.no_grad():
        pixels = torch.tensor(IMAGES[VAL]).permute(0, 3, 1, 2).float()
        right = ours.head(ours.body(pixels)["penultimate"]).argmax(1).numpy() == LABELS[VAL]
    assert min(right[LABELS[VAL] == label].mean() for label in (0, 1)) == best


def test_a_loss_that_turns_nan_names_the_step_and_the_cause():
    with pytest.raises(CdroError, match=r"(?s)at step \d.*lr: 1e\+12"):
        trainer(DRO, epochs=2, lr=1e12).run()


def test_streaming_from_disk_trains_the_same_model(tmp_path, monkeypatch):
    resident = trainer(DRO, steps=8, augment="affine")
    resident.run()
    np.save(tmp_path / "images.npy", IMAGES)
    monkeypatch.setattr(batches, "RESIDENT_BYTES", 0)
    streamed = trainer(DRO, Rows(tmp_path / "images.npy"), steps=8, augment="affine")
    assert streamed.batches.resident is None
    streamed.run()
    torch.testing.assert_close(
        streamed.network.state_dict(), resident.network.state_dict(), atol=0, rtol=0
    )


@pytest.mark.parametrize("name", ["sgd", "adam", "adamw"])
def test_the_optimizer_agrees_with_torchs_own(name):
    torch.manual_seed(0)
    settings = resolve({"dro": {"optimizer": name, "weight_decay": 0.1}}).dro
    ours = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    theirs, images = deepcopy(ours), torch.rand(2, 3, 8, 8)
    kind = {
        "sgd": partial(torch.optim.SGD, momentum=0.9),
        "adam": torch.optim.Adam,
        "adamw": torch.optim.AdamW,
    }[name]
    optimizer, reference = (
        Optimizer(ours.parameters(), settings),
        kind(theirs.parameters(), 0.01, weight_decay=0.1),
    )
    for _ in range(5):
        optimizer.step(optimizer.gradients(ours(images).square().mean()), 0.01)
        reference.zero_grad()
        theirs(images).square().mean().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_an_interrupted_run_resumes_to_the_same_bytes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVE", 0)
    settings = {"epochs": 6, "optimizer": "adam", "augment": "affine", "schedule": "cosine"}
    unbroken, broken, resumed = (trainer(DRO, **settings) for _ in range(3))
    unbroken.run()
    broken._learning_rate = lambda: Trainer._learning_rate(broken) if broken.step < 14 else 1 / 0
    with pytest.raises(ZeroDivisionError):
        broken.run(Checkpoint(tmp_path / "checkpoint"))
    assert resumed.run(Checkpoint(tmp_path / "checkpoint")) == unbroken.history
    assert "Resuming at step 12 " in capsys.readouterr().err
    torch.testing.assert_close(resumed._state(), unbroken._state(), atol=0, rtol=0)


@given(SEEDS, st.integers(1, 4))
def test_the_pull_is_the_share_of_variance_within_classes(seed, classes):
    torch.manual_seed(seed)
    features, labels = 30 * torch.randn(60, 5), torch.randint(classes, [60])
    parts = [features[labels == label] for label in labels.unique()]
    within = sum(len(part) * part.var(0, correction=0).sum() for part in parts) / 60
    expected = within / features.var(0, correction=0).sum()
    torch.testing.assert_close(spread_within_classes(features, labels, 4), expected)


@given(SEEDS)
def test_a_folded_head_on_raw_features_is_the_head_on_scaled_ones(seed):
    torch.manual_seed(seed)
    features, layer = 3 + 5 * torch.randn(140, 6), nn.Linear(6, 2)
    body = FrozenBody(features.numpy(), DRO, borrow=2).eval()
    head = body.fold(Head(layer.weight.numpy(force=True), layer.bias.numpy(force=True)))
    expected = layer(body(features)["penultimate"]).softmax(1).numpy(force=True)
    np.testing.assert_allclose(
        head.probabilities({"penultimate": features.numpy()}), expected, atol=1e-4
    )


def test_borrowing_adds_variety_and_keeps_an_images_group():
    torch.manual_seed(0)
    features = torch.randn(140, 6) + 50 * torch.as_tensor(GROUPS.ids)[:, None]
    body, rare = FrozenBody(features.numpy(), DRO, borrow=2), features[:1].repeat(4000, 1)
    lent = body.varied(rare, torch.zeros(4000, dtype=int)) - rare
    assert (lent.mean(0).abs().max(), lent.std()) == pytest.approx((0, 2), abs=0.25)


@given(SEEDS)
def test_rho_gives_each_group_the_exact_worst_case_of_its_own_ball(seed):
    torch.manual_seed(seed)
    head, features = nn.Linear(6, 2), torch.randn(100, 6)
    settings = resolve({"dro": {"rho": 3, "pull": 0, "step_size": 0}}).dro
    loss = Criterion(DRO, settings)(head, features, torch.as_tensor(TRAIN))
    theta, bias = (torch.diff(p, dim=0)[0].numpy(force=True) for p in (head.weight, head.bias))
    spread, risks = float(features.var(0, correction=0).sum().sqrt()), []
    for group in (0, 2, 4):
        rows = TRAIN[GROUPS.ids[TRAIN] == group]
        ball = {"rho": 3 * spread / len(rows) ** 0.5, "epsilon": 0, "intercept": bias}
        risks.append(logistic_risk(theta, features[rows], LABELS[rows], **ball))
    assert loss.item() == pytest.approx(np.mean(risks), rel=1e-5)
