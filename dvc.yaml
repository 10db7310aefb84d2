# Each stage depends on its files, on its section of the settings, and through artifacts/code on the
# modules and library releases that it imports. configure writes the last two, and always runs.

stages:
  configure:
    cmd: python stages/configure.py
    always_changed: true
    params:
      - params.yaml:
    outs:
      - artifacts/code
      - artifacts/settings
  prepare:
    cmd: python stages/prepare.py
    deps:
      - ${data.root}
      - ${data.images}
      - artifacts/settings/data.json
      - artifacts/code/prepare.json
    outs:
      - data/prepared/dataset.safetensors
      - data/prepared/images.safetensors
      - data/prepared/levels.safetensors
  fetch_backbone:
    cmd: python stages/fetch_backbone.py
    deps:
      - ${model.weights}
      - artifacts/settings/model.json
      - data/prepared/levels.safetensors
      - artifacts/code/fetch_backbone.json
    outs:
      - artifacts/backbone
  generate_concepts:
    cmd: python stages/generate_concepts.py
    deps:
      - ${concepts.folder}
      - artifacts/settings/concepts.json
      - data/prepared/dataset.safetensors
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
      - data/prepared/dataset.safetensors
      - artifacts/code/check_inputs.json
    outs:
      - artifacts/checked
  encode_images:
    cmd: python stages/encode_images.py
    deps:
      - artifacts/checked/passed.json
      - artifacts/settings/compute.json
      - artifacts/backbone
      - data/prepared/images.safetensors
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
      - artifacts/checked/index.safetensors
      - artifacts/code/train_erm.json
    outs:
      - artifacts/erm
      - artifacts/history/erm.json
      - artifacts/history/erm_heads.safetensors
  extract_features:
    cmd: python stages/extract_features.py
    deps:
      - artifacts/settings/compute.json
      - artifacts/backbone/backbone.json
      - artifacts/erm/body.safetensors
      - artifacts/encoded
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
      - artifacts/code/embed_concepts.json
    outs:
      - artifacts/concept_features.safetensors
  fit_cavs:
    cmd: python stages/fit_cavs.py
    deps:
      - artifacts/settings/labels.json
      - artifacts/settings/compute.json
      - data/prepared/images.safetensors
      - artifacts/concepts
      - artifacts/concept_features.safetensors
      - artifacts/encoded
      - artifacts/features
      - artifacts/checked/index.safetensors
      - artifacts/checked/known.safetensors
      - artifacts/code/fit_cavs.json
    outs:
      - artifacts/cavs.safetensors
  fit_labels:
    cmd: python stages/fit_labels.py
    deps:
      - artifacts/cavs.safetensors
      - artifacts/concept_features.safetensors
      - artifacts/encoded
      - artifacts/features
      - artifacts/checked/index.safetensors
      - artifacts/checked/known.safetensors
      - artifacts/code/fit_labels.json
    outs:
      - artifacts/groups
  diagnose:
    cmd: python stages/diagnose.py
    deps:
      - artifacts/history/erm_heads.safetensors
      - artifacts/encoded
      - artifacts/features
      - artifacts/concept_features.safetensors
      - artifacts/groups/inferred.safetensors
      - artifacts/checked/index.safetensors
      - artifacts/code/diagnose.json
    outs:
      - artifacts/diagnoses.safetensors
  train_dro:
    cmd: python stages/train_dro.py
    deps:
      - artifacts/settings/dro.json
      - artifacts/settings/compute.json
      - artifacts/backbone
      - artifacts/erm
      - artifacts/encoded
      - artifacts/features
      - artifacts/groups/guidance.safetensors
      - artifacts/checked/oracle.safetensors
      - artifacts/checked/index.safetensors
      - artifacts/history/erm_heads.safetensors
      - artifacts/code/train_dro.json
    outs:
      - artifacts/model
      - artifacts/history/dro.json
      - artifacts/test_probabilities.safetensors
  evaluate:
    cmd: python stages/evaluate.py
    deps:
      - artifacts/settings/dro.json
      - artifacts/concepts/manifest.json
      - artifacts/test_probabilities.safetensors
      - artifacts/history/erm.json
      - artifacts/history/dro.json
      - artifacts/diagnoses.safetensors
      - artifacts/groups/inferred.safetensors
      - data/prepared/dataset.safetensors
      - artifacts/checked/index.safetensors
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
      - data/prepared/dataset.safetensors
      - artifacts/checked/index.safetensors
      - artifacts/test_probabilities.safetensors
      - artifacts/code/report.json
    outs:
      - artifacts/report.html

plots:
  - Training loss:
      template: .dvc/plots/lines.json
      x: step
      y: {artifacts/plots/loss.csv: value}
      y_label: loss
  - Validation accuracy:
      template: .dvc/plots/lines.json
      x: step
      y: {artifacts/plots/accuracy.csv: value}
      y_label: accuracy
  - Group weights:
      template: .dvc/plots/lines.json
      x: step
      y: {artifacts/plots/group_weights.csv: value}
      y_label: weight
