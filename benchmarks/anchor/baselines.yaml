# The same first model, epochs and mirrored scoring as halves.yaml.
name: CIFAR-100, 50 + 50 classes, beside the baselines
data: cifar100
class_order: 1993
parts: 2
methods:
  anchor:
  lwf: {lambda: 0.5}
  wu: {memory: 2000}
  offline: {epochs: 16}  # as many images as 20 epochs of one half and 12 of the other
