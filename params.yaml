# Change these here, or with `dvc exp run -S name=value`. null takes the value of the data set's and
# the recipe's preset. The four paths cannot be null. docs/parameters.md explains each one.

dataset: cmnist_small  # cmnist, waterbirds, celeba, custom, mnist_texture, mnist_patch, mnist_two
prompt: near  # distant, somewhat_near, in_distribution
recipe: tuned  # paper
method: concept_dro  # erm, reweight, jtt, dfr, oracle
seed: 0

data:
  root: data/raw
  images: data/raw
  seed: 0
  p_corr: null
  palette: null
  examples: null

concepts:
  folder: data/concepts
  seed: 0
  count: null
  attributes: null
  generator: null
  revision: null
  steps: null
  guidance: null
  size: null

# Your own prompts, to name in `prompt`. For example:
#   mine: {backdrop: {studio: A photo of a white studio wall, outdoors: [A lawn, A street]}}
prompts: {}

model:
  backbone: null
  frozen: null
  weights: data/weights  # a file; this default stands for none
  mean: null
  size: null
  resize: null
  squash: null

compute:
  device: auto
  precision: null
  compile: null
  torchrun: null

erm:
  optimizer: null
  lr: null
  weight_decay: null
  batch_size: null
  epochs: null
  steps: null
  schedule: null
  augment: null
  select: null

labels:
  rule: null
  depth: null

dro:
  optimizer: null
  lr: null
  weight_decay: null
  batch_size: null
  epochs: null
  steps: null
  schedule: null
  augment: null
  select: null
  step_size: null
  adjustment: null
  pull: null
  borrow: null
  rho: null
