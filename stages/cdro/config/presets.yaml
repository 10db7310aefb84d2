# What `preset` stands for in params.yaml. A run takes its kind of data, then its data set, then its
# recipe, each of which overrides those before it. Any other setting has the default that it declares.

embeddings: {reader: embeddings, model: {backbone: "", frozen: true}, paper: waterbirds}

kinds:
  digits:
    model: {backbone: lenet, frozen: false}
    paper: cmnist
  few_digits:
    reader: embedded_digits
    model: {backbone: lenet, frozen: false}
    paper: cmnist
    scratch: {training: {steps: 1200}}  # 48 passes over so few images
  photographs:
    model: {backbone: facebook/dinov2-small, frozen: true}
    paper: waterbirds

datasets:
  cmnist_small:
    kind: few_digits
    painted: [colour]
    data: {p_corr: 0.95}
  cmnist:
    kind: digits
    reader: full_digits
    painted: [colour]
    data: {p_corr: 0.995}
  mnist_texture:
    kind: few_digits
    painted: [texture]
    data: {p_corr: 0.95}
  mnist_patch:
    kind: few_digits
    painted: [patch]
    data: {p_corr: 0.95}
  mnist_two:
    kind: few_digits
    painted: [colour, texture]
    values: {texture: [horizontal, vertical]}
    data: {p_corr: 0.9}
  waterbirds:
    kind: photographs
    reader: waterbirds
    fixed: true  # its splits are given, so data.seed has nothing to draw
    prompts:
      distant:
        background: {land: A photo of land background, water: A photo of water background}
      somewhat_near:
        background: {land: A photo of landbird habitat, water: A photo of waterbird habitat}
      near:
        background:
          land: [A photo of bamboo trees, A photo of broadleaf trees]
          water: [A photo of ocean, A photo of lake]
  celeba:
    kind: photographs
    reader: celeba
    fixed: true
    paper: celeba
    prompts:
      distant:
        gender: {female: A photo of a female person, male: A photo of a male person}
      somewhat_near:
        gender: {female: A photo of a female celebrity, male: A photo of a male celebrity}
      near:
        gender: {female: A photo of a female celebrity face, male: A photo of a male celebrity face}
  custom:
    kind: photographs
    reader: custom

# What can be painted on digits, and what is drawn for it at each prompt level.
values:
  texture: [horizontal, vertical, diagonal, checks, grain]
  patch: [block, cross, ring]
palettes:
  paper: ["#ff0000", "#85ff00", "#00ff00", "#6e00ff", "#ff0018"]
  easy: ["#ff0000", "#d0ff00", "#00ff5c", "#0074ff", "#b800ff"]  # Correct-n-Contrast's
figures: {near: letters, somewhat_near: shapes, distant: swatches}
searching: {concepts: {count: 40}}
drawing: {concepts: {count: 200}}

# In a recipe, `training` holds what `erm` and `dro` share.
paper:
  generation:
    concepts: {generator: stable-diffusion-v1-5/stable-diffusion-v1-5, steps: 50, guidance: 7.5, count: 200}
  common:
    compute: {precision: float32}
    labels: {rule: published}
    training: {optimizer: sgd, schedule: constant, augment: none, steps: null}
  cmnist:
    training: {lr: 1.0e-3, weight_decay: 5.0e-4, batch_size: 32}
    erm: {epochs: 5, select: last}
    dro: {epochs: 20, select: best}
  waterbirds:
    model: {backbone: resnet50, frozen: false, resize: 256, squash: true}
    training: {batch_size: 128, epochs: 300}
    erm: {lr: 1.0e-3, weight_decay: 1.0e-4, select: best}
    dro: {lr: 1.0e-5, weight_decay: 1.0, select: last}
  celeba:
    model: {backbone: resnet50, frozen: false, resize: 224, squash: false}
    training: {batch_size: 128, epochs: 300}
    erm: {lr: 1.0e-4, weight_decay: 1.0e-4, select: best}
    dro: {lr: 1.0e-5, weight_decay: 0.1, select: last}

# The tuned recipe depends on what is trained, never on the hardware.
tuned:
  generation:
    concepts: {generator: stabilityai/sd-turbo, steps: 1, guidance: 0, count: 50}
  # DINOv2 takes any size. This one halves its time, for about half a point on Waterbirds.
  sizes: {facebook/dinov2-small: 168}
  common:
    labels: {rule: joint}
    training: {optimizer: adamw, schedule: cosine, select: best, epochs: null}
    dro: {smallest: 3, fallback: true}
  scratch:
    model: {mean: 0}
    training: {lr: 3.0e-3, batch_size: 128, steps: 2000, augment: affine}
    erm: {weight_decay: 0.05}
    dro: {optimizer: adam, weight_decay: 6.0e-3, adjustment: 0, pull: 1, recolour: true}
  frozen:
    training: {lr: 5.0e-3, weight_decay: 3, batch_size: 1024, steps: 120}
    labels: {second_images: 5000}
    dro: {adjustment: 2, borrow: 2, head: best}
  fine_tuned:
    training: {lr: 3.0e-5, weight_decay: 0.05, batch_size: 32, steps: 1500, augment: mirror}
    dro: {adjustment: 2, pull: 1}
