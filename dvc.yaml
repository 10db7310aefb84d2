# Each stage depends on its files and on the library modules that its script imports.
# After changing imports, `python tests/code_deps.py` rewrites the lists of modules.

stages:
  configure:
    cmd: python stages/configure.py
    params:
      - params.yaml:
    deps:
      - stages/cdro/settings/presets.yaml
      - stages/configure.py
      - stages/cdro/arrays.py
      - stages/cdro/errors.py
      - stages/cdro/folders.py
      - stages/cdro/limits.py
      - stages/cdro/settings/concepts.py
      - stages/cdro/settings/inputs.py
      - stages/cdro/settings/params.py
      - stages/cdro/settings/resolve.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
    outs:
      - artifacts/settings:
          cache: false
  fetch_backbone:
    cmd: python stages/fetch_backbone.py
    deps:
      - ${model.weights}
      - artifacts/settings/model.json
      - stages/fetch_backbone.py
      - stages/cdro/arrays.py
      - stages/cdro/data/images.py
      - stages/cdro/errors.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/features.py
      - stages/cdro/models/fetch.py
      - stages/cdro/models/timm_layers.py
      - stages/cdro/models/transformers_layers.py
      - stages/cdro/parallel.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/celeba.py
      - stages/cdro/data/custom.py
      - stages/cdro/data/download.py
      - stages/cdro/data/images.py
      - stages/cdro/data/index.py
      - stages/cdro/data/listing.py
      - stages/cdro/data/mnist.py
      - stages/cdro/data/painted_digits.py
      - stages/cdro/data/painting.py
      - stages/cdro/data/prepare.py
      - stages/cdro/data/sheets.py
      - stages/cdro/data/source.py
      - stages/cdro/data/splits.py
      - stages/cdro/data/table.py
      - stages/cdro/data/waterbirds.py
      - stages/cdro/errors.py
      - stages/cdro/folders.py
      - stages/cdro/limits.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/concepts/archive.py
      - stages/cdro/concepts/collect.py
      - stages/cdro/concepts/diffusion.py
      - stages/cdro/concepts/drawn.py
      - stages/cdro/concepts/folder.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/images.py
      - stages/cdro/data/listing.py
      - stages/cdro/data/painting.py
      - stages/cdro/errors.py
      - stages/cdro/folders.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/compute.py
      - stages/cdro/models/team.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/concepts/archive.py
      - stages/cdro/concepts/embedded.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/images.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/groups/feasible.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/features.py
      - stages/cdro/parallel.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/data/images.py
      - stages/cdro/errors.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/body.py
      - stages/cdro/models/compute.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/embedding.py
      - stages/cdro/models/features.py
      - stages/cdro/models/graph.py
      - stages/cdro/models/lenet.py
      - stages/cdro/models/pooling.py
      - stages/cdro/models/team.py
      - stages/cdro/models/timm_layers.py
      - stages/cdro/models/transformers_layers.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/images.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/groups/groups.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/body.py
      - stages/cdro/models/compute.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/features.py
      - stages/cdro/models/head.py
      - stages/cdro/models/lenet.py
      - stages/cdro/models/model.py
      - stages/cdro/models/team.py
      - stages/cdro/models/timm_layers.py
      - stages/cdro/models/transformers_layers.py
      - stages/cdro/moments.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/cdro/training/augment.py
      - stages/cdro/training/batches.py
      - stages/cdro/training/checkpoint.py
      - stages/cdro/training/criterion.py
      - stages/cdro/training/fit.py
      - stages/cdro/training/frozen.py
      - stages/cdro/training/history.py
      - stages/cdro/training/loop.py
      - stages/cdro/training/methods.py
      - stages/cdro/training/objectives.py
      - stages/cdro/training/optimizer.py
      - stages/cdro/training/plan.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/data/images.py
      - stages/cdro/errors.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/body.py
      - stages/cdro/models/compute.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/embedding.py
      - stages/cdro/models/features.py
      - stages/cdro/models/graph.py
      - stages/cdro/models/lenet.py
      - stages/cdro/models/pooling.py
      - stages/cdro/models/team.py
      - stages/cdro/models/timm_layers.py
      - stages/cdro/models/transformers_layers.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/concepts/archive.py
      - stages/cdro/concepts/embedded.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/images.py
      - stages/cdro/errors.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/body.py
      - stages/cdro/models/compute.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/embedding.py
      - stages/cdro/models/features.py
      - stages/cdro/models/graph.py
      - stages/cdro/models/lenet.py
      - stages/cdro/models/pooling.py
      - stages/cdro/models/team.py
      - stages/cdro/models/timm_layers.py
      - stages/cdro/models/transformers_layers.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/concepts/embedded.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/groups/cavs.py
      - stages/cdro/groups/finding.py
      - stages/cdro/groups/infer.py
      - stages/cdro/groups/inferred.py
      - stages/cdro/groups/joint.py
      - stages/cdro/groups/lesson.py
      - stages/cdro/groups/mixture.py
      - stages/cdro/groups/published.py
      - stages/cdro/groups/refit.py
      - stages/cdro/groups/space.py
      - stages/cdro/models/features.py
      - stages/cdro/moments.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/cdro/tables.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/concepts/embedded.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/groups/cavs.py
      - stages/cdro/groups/finding.py
      - stages/cdro/groups/infer.py
      - stages/cdro/groups/inferred.py
      - stages/cdro/groups/joint.py
      - stages/cdro/groups/lesson.py
      - stages/cdro/groups/mixture.py
      - stages/cdro/groups/published.py
      - stages/cdro/groups/refit.py
      - stages/cdro/groups/space.py
      - stages/cdro/models/features.py
      - stages/cdro/moments.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/cdro/tables.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/concepts/embedded.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/evaluation/reliance.py
      - stages/cdro/groups/finding.py
      - stages/cdro/groups/groups.py
      - stages/cdro/groups/inferred.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/features.py
      - stages/cdro/models/head.py
      - stages/cdro/models/model.py
      - stages/cdro/moments.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/cdro/tables.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/images.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/groups/groups.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/body.py
      - stages/cdro/models/compute.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/features.py
      - stages/cdro/models/head.py
      - stages/cdro/models/lenet.py
      - stages/cdro/models/model.py
      - stages/cdro/models/team.py
      - stages/cdro/models/timm_layers.py
      - stages/cdro/models/transformers_layers.py
      - stages/cdro/moments.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/cdro/training/augment.py
      - stages/cdro/training/batches.py
      - stages/cdro/training/checkpoint.py
      - stages/cdro/training/criterion.py
      - stages/cdro/training/fit.py
      - stages/cdro/training/frozen.py
      - stages/cdro/training/history.py
      - stages/cdro/training/loop.py
      - stages/cdro/training/methods.py
      - stages/cdro/training/objectives.py
      - stages/cdro/training/optimizer.py
      - stages/cdro/training/plan.py
      - stages/pipeline.py
    outs:
      - artifacts/model
      - artifacts/history/dro.json
  evaluate:
    cmd: python stages/evaluate.py
    deps:
      - artifacts/settings/compute.json
      - artifacts/settings/dro.json
      - artifacts/concepts/manifest.json
      - artifacts/erm
      - artifacts/model
      - artifacts/history/erm.json
      - artifacts/history/dro.json
      - artifacts/diagnoses.json
      - artifacts/features
      - artifacts/groups/inferred.safetensors
      - data/prepared/images.npy
      - data/prepared/index.safetensors
      - data/prepared/truth.safetensors
      - stages/evaluate.py
      - stages/cdro/arrays.py
      - stages/cdro/concepts/embedded.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/images.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/evaluation/accuracy.py
      - stages/cdro/evaluation/export.py
      - stages/cdro/evaluation/labels.py
      - stages/cdro/evaluation/provenance.py
      - stages/cdro/evaluation/reliance.py
      - stages/cdro/evaluation/result.py
      - stages/cdro/evaluation/summary.py
      - stages/cdro/groups/finding.py
      - stages/cdro/groups/groups.py
      - stages/cdro/groups/inferred.py
      - stages/cdro/limits.py
      - stages/cdro/models/backbone.py
      - stages/cdro/models/body.py
      - stages/cdro/models/compute.py
      - stages/cdro/models/depths.py
      - stages/cdro/models/embedding.py
      - stages/cdro/models/features.py
      - stages/cdro/models/graph.py
      - stages/cdro/models/head.py
      - stages/cdro/models/lenet.py
      - stages/cdro/models/model.py
      - stages/cdro/models/pooling.py
      - stages/cdro/models/team.py
      - stages/cdro/models/timm_layers.py
      - stages/cdro/models/transformers_layers.py
      - stages/cdro/moments.py
      - stages/cdro/parallel.py
      - stages/cdro/progress.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/cdro/tables.py
      - stages/cdro/training/history.py
      - stages/pipeline.py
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
      - stages/cdro/arrays.py
      - stages/cdro/concepts/archive.py
      - stages/cdro/concepts/embedded.py
      - stages/cdro/data/attributes.py
      - stages/cdro/data/images.py
      - stages/cdro/data/index.py
      - stages/cdro/errors.py
      - stages/cdro/evaluation/accuracy.py
      - stages/cdro/evaluation/labels.py
      - stages/cdro/evaluation/provenance.py
      - stages/cdro/evaluation/reliance.py
      - stages/cdro/evaluation/result.py
      - stages/cdro/evaluation/summary.py
      - stages/cdro/groups/finding.py
      - stages/cdro/groups/groups.py
      - stages/cdro/groups/inferred.py
      - stages/cdro/limits.py
      - stages/cdro/models/features.py
      - stages/cdro/models/head.py
      - stages/cdro/moments.py
      - stages/cdro/parallel.py
      - stages/cdro/report/charts.py
      - stages/cdro/report/page.py
      - stages/cdro/report/verdict.py
      - stages/cdro/resume.py
      - stages/cdro/rows.py
      - stages/cdro/settings/schema.py
      - stages/cdro/startup.py
      - stages/cdro/storage.py
      - stages/cdro/tables.py
      - stages/cdro/training/history.py
      - stages/pipeline.py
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
