# The settings of the wu-gan row of examples/cifar100-2.yaml, with the other generator.
name: CIFAR-100, 50 + 50 classes, guided replay
data: cifar100
class_order: 1993
parts: 2
preset: quick
methods:
  wu-guided: {method: wu, replay: guided, beta: 0.7}
