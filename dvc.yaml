# Each stage depends on its files, on its script, and through artifacts/code on the library modules
# that the script imports.

stages:
  hash_code:
    cmd: python stages/hash_code.py
    deps:
      - stages
    outs:
      - artifacts/code
  configure:
    cmd: python stages/configure.py
    params:
      - params.yaml:
    deps:
      - stages/cdro/settings/presets.yaml
      - stages/configure.py
      - artifacts/code/configure.json
    outs:
      - artifacts/settings:
          cache: false
  fetch_backbone:
    cmd: python stages/fetch_backbone.py
    deps:
      - ${model.weights}
      - artifacts/settings/model.json
      - stages/fetch_backbone.py
      - artifacts/code/fetch_backbone.json
    outs:
      - artifacts/backbone
  prepare:
    cmd: python stages/prepare.py
    deps:
      - ${data.root}
      - ${data.images}
      - artifacts/settings/data.json
      - artifacts/backbone/geometry.json
      - stages/prepare.py
      - artifacts/code/prepare.json
    outs:
      - data/prepared/images.npy
      - data/prepared/index.safetensors
      - data/prepared/truth.safetensors
      - data/prepared/examples.safetensors
  generate_concepts:
    cmd: python stages/generate_concepts.py
    deps:
      - ${concepts.folder}
      - artifacts/settings/concepts.json
      - stages/generate_concepts.py
      - artifacts/code/generate_concepts.json
    outs:
      - artifacts/concepts
  check_inputs:
    cmd: python stages/check_inputs.py
    deps:
      - artifacts/settings/labels.json
      - artifacts/settings/dro.json
      - artifacts/backbone/backbone.json
      - artifacts/concepts/manifest.json
      - data/prepared/index.safetensors
      - data/prepared/truth.safetensors
      - data/prepared/examples.safetensors
      - stages/check_inputs.py
      - artifacts/code/check_inputs.json
    outs:
      - artifacts/checked
  encode_images:
    cmd: python stages/encode_images.py
    deps:
      - artifacts/checked/passed.json
      - artifacts/settings/compute.json
      - artifacts/backbone
      - data/prepared/images.npy
      - stages/encode_images.py
      - artifacts/code/encode_images.json
    outs:
      - artifacts/encoded
  train_erm:
    cmd: python stages/train_erm.py
    deps:
      - artifacts/settings/erm.json
      - artifacts/settings/compute.json
      - artifacts/backbone
      - artifacts/encoded
      - data/prepared/images.npy
      - data/prepared/index.safetensors
      - stages/train_erm.py
      - artifacts/code/train_erm.json
    outs:
      - artifacts/erm
      - artifacts/history/erm.json
  extract_features:
    cmd: python stages/extract_features.py
    deps:
      - artifacts/settings/compute.json
      - artifacts/backbone/backbone.json
      - artifacts/erm/body.safetensors
      - artifacts/encoded
      - data/prepared/images.npy
      - stages/extract_features.py
      - artifacts/code/extract_features.json
    outs:
      - artifacts/features
  embed_concepts:
    cmd: python stages/embed_concepts.py
    deps:
      - artifacts/settings/compute.json
      - artifacts/backbone/backbone.json
      - artifacts/erm/body.safetensors
      - artifacts/concepts
      - artifacts/features
      - data/prepared/examples.safetensors
      - stages/embed_concepts.py
      - artifacts/code/embed_concepts.json
    outs:
      - artifacts/concept_features.safetensors
  fit_cavs:
    cmd: python stages/fit_cavs.py
    deps:
      - artifacts/settings/labels.json
      - artifacts/concept_features.safetensors
      - artifacts/features
      - data/prepared/index.safetensors
      - stages/fit_cavs.py
      - artifacts/code/fit_cavs.json
    outs:
      - artifacts/cavs.safetensors
  fit_labels:
    cmd: python stages/fit_labels.py
    deps:
      - artifacts/settings/labels.json
      - artifacts/cavs.safetensors
      - artifacts/concept_features.safetensors
      - artifacts/features
      - data/prepared/index.safetensors
      - stages/fit_labels.py
      - artifacts/code/fit_labels.json
    outs:
      - artifacts/groups
  diagnose:
    cmd: python stages/diagnose.py
    deps:
      - artifacts/erm
      - artifacts/features
      - artifacts/concept_features.safetensors
      - artifacts/groups/inferred.safetensors
      - data/prepared/index.safetensors
      - stages/diagnose.py
      - artifacts/code/diagnose.json
    outs:
      - artifacts/diagnoses.json
  train_dro:
    cmd: python stages/train_dro.py
    deps:
      - artifacts/settings/dro.json
      - artifacts/settings/compute.json
      - artifacts/backbone
      - artifacts/erm
      - artifacts/features
      - artifacts/groups/values.safetensors
      - artifacts/checked/oracle.safetensors
      - data/prepared/images.npy
      - data/prepared/index.safetensors
      - stages/train_dro.py
      - artifacts/code/train_dro.json
    outs:
      - artifacts/model
      - artifacts/history/dro.json
      - artifacts/answers.safetensors
  evaluate:
    cmd: python stages/evaluate.py
    deps:
      - artifacts/settings/dro.json
      - artifacts/concepts/manifest.json
      - artifacts/erm
      - artifacts/answers.safetensors
      - artifacts/history/erm.json
      - artifacts/history/dro.json
      - artifacts/diagnoses.json
      - artifacts/features
      - artifacts/groups/inferred.safetensors
      - data/prepared/index.safetensors
      - data/prepared/truth.safetensors
      - stages/evaluate.py
      - artifacts/code/evaluate.json
    outs:
      - artifacts/evaluation
      - artifacts/plots
    metrics:
      - artifacts/metrics.json:
          cache: false
  report:
    cmd: python stages/report.py
    deps:
      - artifacts/settings
      - artifacts/concepts
      - artifacts/groups/inferred.safetensors
      - artifacts/history/erm.json
      - artifacts/history/dro.json
      - artifacts/evaluation
      - data/prepared/images.npy
      - data/prepared/index.safetensors
      - data/prepared/truth.safetensors
      - data/prepared/examples.safetensors
      - stages/cdro/report/page.html
      - stages/report.py
      - artifacts/code/report.json
    outs:
      - artifacts/report.html

plots:
  - Training loss:
      template: stages/lines.json
      x: step
      y: {artifacts/plots/loss.csv: value}
      y_label: loss
  - Validation accuracy:
      template: stages/lines.json
      x: step
      y: {artifacts/plots/accuracy.csv: value}
      y_label: accuracy
  - Group weights:
      template: stages/lines.json
      x: step
      y: {artifacts/plots/group_weights.csv: value}
      y_label: weight
