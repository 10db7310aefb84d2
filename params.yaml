# Change these here, or with `dvc exp run -S name=value`. Most projects need only the first few.
# `preset` takes the value that suits the data set, backbone and recipe: artifacts/settings shows it.

dataset: cmnist_small       # or custom, waterbirds, celeba, cmnist, mnist_texture, mnist_patch, mnist_two
prompt: near                # or distant, somewhat_near, in_distribution, discovered, or a name from prompts
recipe: tuned               # or paper, for the published algorithm
method: concept_dro         # or erm, reweight, jtt, dfr, oracle
seed: 0                     # for training
prompts: {}                 # your own: {mine: {backdrop: {lawn: A lawn, studio: A wall}}}

data:  # The images
  root: data/raw            # the table or folder
  images: data/raw          # where a table's images are, if not beside it
  label: preset             # the column of classes, or folder
  classes: []               # those to use; empty for all
  together: preset          # the column of patients or videos
  splits: preset            # what your names mean: {extra: train}
  seed: 0                   # for splits, painting and examples
  p_corr: preset            # digits: the share of a class with its own value
  palette: paper            # digits: paper, easy, or a list of colours
  examples: 50              # images for in_distribution

concepts:  # The suspected shortcut
  folder: data/concepts     # pictures, as attribute/value/image
  attributes: []            # those to use; empty for all
  source: preset            # of a prompt's images: search or generate
  seed: 0                   # for searching, drawing and generating
  count: preset             # images of each value
  search_model: google/siglip-base-patch16-224  # a CLIP-like model's hub id or folder
  sample: 500               # training images to search
  words: []                 # more phrases for discovery to try
  generator: preset         # a diffusers pipeline's hub id or folder
  revision: preset          # of that hub id
  steps: preset             # the generator's denoising steps
  guidance: preset          # its guidance scale
  size: 512                 # the side of its images

model:  # The backbone
  backbone: preset          # lenet, resnet50, a hub id or a folder
  frozen: preset            # whether only the head trains
  weights: data/weights     # a file for a timm backbone
  size: preset              # the side of the input
  resize: preset            # the shorter side, before the crop
  squash: preset            # whether both sides are resized to it
  mean: preset              # the grey subtracted from pixels

compute:  # The hardware
  device: auto              # or cpu, cuda, cuda:1, mps
  precision: preset         # auto, float32 or bfloat16
  compile: false            # whether to use torch.compile
  torchrun: preset          # its arguments, for several devices

erm:  # Training the plain model
  optimizer: preset         # sgd, adam or adamw
  lr: preset                # the learning rate
  weight_decay: preset      # as in torch.optim
  batch_size: preset        # images a step
  steps: preset             # a budget that does not grow with the data
  epochs: preset            # in place of steps
  schedule: preset          # cosine or constant
  augment: preset           # affine, mirror or none
  select: preset            # the best checkpoint on val, or the last
  head: linear              # best, of stacked and linear

labels:  # Inferring the groups
  rule: preset              # joint or published
  depth: preset             # to read concepts at, if not the rule's choice
  known: preset             # a table of paths and values that you have checked
  vouched: false            # whether you know every class label to be right
  second_backbone: google/siglip-base-patch16-224  # to read an unclear concept again
  second_images: preset     # in train, at most, for that; 0 for never

dro:  # Training the robust model
  optimizer: preset         # sgd, adam or adamw
  lr: preset                # the learning rate
  weight_decay: preset      # as in torch.optim
  batch_size: preset        # images a step
  steps: preset             # a budget that does not grow with the data
  epochs: preset            # in place of steps
  schedule: preset          # cosine or constant
  augment: preset           # affine, mirror or none
  select: preset            # the best checkpoint on val, or the last
  head: preset              # best, of stacked and linear
  step_size: 0.01           # of the group weights
  adjustment: preset        # C in small groups' bonus, C / sqrt(size)
  rho: 0                    # Wasserstein radii, rho / sqrt(size)
  smallest: preset          # images in a group; a class's smaller ones are pooled
  fallback: preset          # to the plain model, unless this one does better
  tradeoff: 0               # the plain head's share, for average accuracy
  max_cost: 0.009           # in accuracy, of ignoring a concept
  pull: preset              # penalty on features' spread in a class
  borrow: preset            # how much of another image's variation
  recolour: preset          # whether images get other groups' colours
