"""Store what training reads: a frozen backbone's features, or else the decoded pixels."""

import pipeline as at
from cdro.encoders.encode import encode_images

backbone, compute = at.BACKBONE.load(), at.SETTINGS["compute"].load()
at.share_out(backbone.architecture.frozen and compute.torchrun)
encode_images(at.IMAGES.load(), backbone, compute, at.ENCODED.path)
