name: CIFAR-100, 50 + 50 classes, a larger network for longer
data: cifar100
class_order: 1993
parts: 2
settings: {backbone: wider, shift: 0.125}
base: {epochs: 54}
methods:
  anchor: {epochs: 36}
