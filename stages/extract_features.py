"""Store every image's features in the ERM model, at several depths."""

import pipeline as at
from cdro.encoders.encode import extract_features

backbone, compute = at.ERM.load().body, at.SETTINGS["compute"].load()
at.share_out(not backbone.architecture.frozen and compute.torchrun)
extract_features(at.ENCODED.load(), backbone, compute, at.FEATURES.path)
