# What a null in params.yaml stands for. A setting applies to a run only if it is named here by
# `common`, the data set or the recipe, which override one another in that order.

common:
  data: {root: data/raw, seed: 0, examples: 50}
  concepts: {folder: data/concepts, seed: 0, count: 200}
  compute: {device: auto, precision: auto}
  labels: {depth: null}

datasets:
  cmnist_small:
    reader: embedded_digits
    painted: {colour: palette}
    data: {p_corr: 0.95, palette: paper}
  cmnist:
    reader: full_digits
    painted: {colour: palette}
    data: {p_corr: 0.995, palette: paper}
  mnist_texture:
    reader: embedded_digits
    painted: {texture: [horizontal, vertical, diagonal, checks, grain]}
    data: {p_corr: 0.95}
  mnist_patch:
    reader: embedded_digits
    painted: {patch: [block, cross, ring]}
    data: {p_corr: 0.95}
  mnist_two:
    reader: embedded_digits
    painted: {colour: palette, texture: [horizontal, vertical]}
    data: {p_corr: 0.9, palette: paper}

# What data sets of painted digits share.
digits:
  model: {backbone: lenet, frozen: false}
  paper: cmnist

palettes:
  paper: ["#ff0000", "#85ff00", "#00ff00", "#6e00ff", "#ff0018"]
  easy: ["#ff0000", "#d0ff00", "#00ff5c", "#0074ff", "#b800ff"]  # Correct-n-Contrast's

# What is drawn at each prompt level, for data sets with painted attributes.
figures: {near: letters, somewhat_near: shapes, distant: swatches}

# `training` holds what `erm` and `dro` share.
paper:
  common:
    compute: {precision: float32}
    labels: {rule: published}
    training: {optimizer: sgd, schedule: constant, augment: none, steps: null}
    dro: {step_size: 0.01, adjustment: 0, pull: 0}
  cmnist:
    training: {lr: 1.0e-3, weight_decay: 5.0e-4, batch_size: 32}
    erm: {epochs: 5, select: last}
    dro: {epochs: 20, select: best}

# The tuned recipe depends on what is trained, never on the data set or the hardware.
tuned:
  common:
    labels: {rule: joint}
    training: {schedule: cosine, select: best, epochs: null}
    dro: {step_size: 0.01}
  scratch:
    model: {mean: 0}
    training:
      {optimizer: adam, lr: 3.0e-3, weight_decay: 6.0e-3, batch_size: 128, steps: 2000, augment: affine}
    dro: {adjustment: 0, pull: 1}
