# Scored on held-out training images, with half of the epochs.
name: CIFAR-100, 50 classes and then 5 steps of 10, without each part of anchor
data: cifar100
holdout: 0.1
split: holdout
class_order: 1993
steps: [50, 10, 10, 10, 10, 10]
preset: quick
settings: {mirror: true}
methods:
  anchor:
  no-distillation: {method: anchor, distillation: 0}
