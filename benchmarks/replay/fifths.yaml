# The settings of halves.yaml. A generator makes as many passes over its images as there.
name: CIFAR-100, 5 parts of 20 classes
data: cifar100
class_order: 1993
parts: 5
preset: quick
methods:
  lwf:
  lwf-tuned: {method: lwf, lambda: 0.75}
  wu-gan-unlabelled: {method: wu, replay: gan, replay_labels: false, gan: {steps: 2000}}
  wu-gan: {method: wu, replay: gan, replay_labels: true, gan: {steps: 2000}}
