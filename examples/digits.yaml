# Every kind of method on scikit-learn's digits: nothing to download, a few minutes on 2 cores.
name: Digits, 5 + 5 classes
data: digits
steps: [5, 5]
settings:
  memory: 100
methods:
  finetune:
  lwf:
  wu-gan: {method: wu, replay: gan}
  icarl:
  wu:
  slda: {backbone: wide, shrinkage: oas}
  offline:
