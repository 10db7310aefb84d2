stages:
  study:
    cmd: python study.py
    params:
      - params.yaml:
    deps:
      - study.py
      - ../../stages/cdro/wasserstein
    outs:
      - results/study.png
      - results/values.csv
    metrics:
      - results/metrics.json:
          cache: false

plots:
  - results/study.png
