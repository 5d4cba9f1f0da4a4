# The settings of halves.yaml.
name: CIFAR-100, 5 parts of 20 classes
data: cifar100
class_order: 1993
parts: 5
preset: quick
methods:
  lwf:
  lwf-tuned: {method: lwf, lambda: 0.75}
  wu-gan-unlabelled: {method: wu, replay: gan, replay_labels: false}
  wu-gan: {method: wu, replay: gan, replay_labels: true}
