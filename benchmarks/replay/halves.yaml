# Settings were chosen on held-out training images in order 1993.
name: CIFAR-100, 50 + 50 classes, three orders
data: cifar100
class_order: [1993, 1994, 1995]
parts: 2
preset: quick
methods:
  lwf:
  lwf-tuned: {method: lwf, lambda: 0.75}  # the λ of wu-gan-unlabelled
  wu-gan-unlabelled: {method: wu, replay: gan, replay_labels: false}
  wu-gan: {method: wu, replay: gan, replay_labels: true}
