# The settings of halves.yaml. A generator makes as many passes over its images as there.
name: CIFAR-100, 5 × 20
data: cifar100
class_order: 1993
holdout: 0.05
split: test
parts: 5
preset: quick
methods:
  lwf: {sweep: {lambda: [0.75, 0.9]}}
  wu-gan: {method: wu, replay: gan, replay_labels: true, gan: {steps: 2000}, sweep: {lambda: [0.75, 0.9]}}
