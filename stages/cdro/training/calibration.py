"""Making a model's confidence match its accuracy (temperature scaling: Guo et al., ICML 2017)."""

import numpy as np
from scipy.special import log_softmax

from cdro.core.arrays import Ints
from cdro.training.heads import Scored

NUMBERS = 200_000  # of the logits, that are fitted
FACTORS = 2.0 ** np.arange(-4, 6, 0.125)  # for logits of unit spread


def calibrated(scored: Scored, labels: Ints) -> Scored:
    """No prediction changes.

    The targets allow for one error, so that a few images that are all right do not promise certainty.
    """
    stride = scored.logits.size // NUMBERS + 1
    logits, labels = scored.logits[::stride], labels[::stride]
    doubt = 1 / (len(labels) + 2)
    targets = np.eye(logits.shape[1])[labels] * (1 - doubt) + doubt / logits.shape[1]
    factors = FACTORS / (np.std(logits - logits.mean(axis=1, keepdims=True)) + 1e-6)
    factor = max(factors, key=lambda own: (targets * log_softmax(own * logits, axis=1)).sum())
    return Scored([head * factor for head in scored.heads], scored.logits * factor)
