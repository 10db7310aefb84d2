"""Store the backbone that training starts from."""

import pipeline as at
from cdro.encoders.fetch import fetch_backbone

at.BACKBONE.save(fetch_backbone(at.SETTINGS["model"].load(), at.LEVELS.load()))
