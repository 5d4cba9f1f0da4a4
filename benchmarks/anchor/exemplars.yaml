name: CIFAR-100, 10 steps of 10 classes, with and without 2,000 exemplars
data: cifar100
class_order: 1993
parts: 10
methods:
  anchor:
  anchor-exemplars: {method: anchor, memory: 2000}
