# What a null in params.yaml stands for. A setting applies to a run only if it is named here by
# `common`, the data set or the recipe, which override one another in that order.

common:
  data: {root: data/raw, seed: 0, examples: 50}
  concepts: {folder: data/concepts, seed: 0, count: 200}
  compute: {device: auto, precision: auto}

datasets:
  cmnist_small:
    reader: embedded_digits
    painted: [colour]
    data: {p_corr: 0.95, palette: paper}
    model: {backbone: lenet, frozen: false}
    paper: cmnist
  cmnist:
    reader: full_digits
    painted: [colour]
    data: {p_corr: 0.995, palette: paper}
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
    dro: {step_size: 0.01, adjustment: 0}
  cmnist:
    training: {lr: 1.0e-3, weight_decay: 5.0e-4, batch_size: 32}
    erm: {epochs: 5, select: last}
    dro: {epochs: 20, select: best}

# The tuned recipe depends on what is trained, never on the data set or the hardware.
tuned:
  common:
    labels: {rule: published}
    training: {optimizer: adamw, schedule: cosine, select: best, epochs: null}
    dro: {step_size: 0.01, adjustment: 0}
  scratch:
    training: {lr: 3.0e-3, weight_decay: 0.05, batch_size: 128, steps: 2000, augment: affine}
