"""Made-up embeddings of one skewed folder."""

import numpy as np

WIDTH = 64


def embedded(rng, labels, values, signal=3.5, shortcut=8):
    axes = np.eye(WIDTH)
    noise = rng.normal(size=(len(labels), WIDTH))
    return 5 + noise + (signal * axes[10 + labels] + shortcut * axes[values]) / 2**0.5


def skewed(seed=0, count=1000, classes=2, rate=0.05, examples=20, **strengths):
    """The embeddings, classes, true values and concepts, and a function that grades on fresh ones."""
    rng, y = np.random.default_rng(seed), np.arange(count) % classes
    values = (y + (rng.random(count) < rate) * rng.integers(1, classes, count)) % classes
    shown = (np.full(examples, value) for value in range(classes))
    concepts = {f"v{own[0]}": embedded(rng, own * 0 + 20, own, **strengths) for own in shown}

    def fresh(model):
        labels, others = np.divmod(np.arange(classes**2).repeat(500), classes)
        right = model.predict(embedded(rng, labels, others, **strengths)) == labels
        return right.reshape(classes, classes, -1).mean(axis=2)

    return embedded(rng, y, values, **strengths), y, values, {"place": concepts}, fresh
