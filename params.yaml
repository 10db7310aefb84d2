# Change these here, or with `dvc exp run -S name=value`. null takes the value of the data set's and
# the recipe's preset. docs/parameters.md explains each one.

dataset: cmnist_small  # cmnist, mnist_texture, mnist_patch, mnist_two
prompt: near  # distant, somewhat_near, in_distribution
recipe: tuned  # paper
method: concept_dro
seed: 0

data:
  root: data/raw
  seed: 0
  p_corr: null
  palette: null
  examples: null

concepts:
  folder: data/concepts
  seed: 0
  count: null

model:
  backbone: null
  frozen: null
  mean: null

compute:
  device: auto
  precision: null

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
