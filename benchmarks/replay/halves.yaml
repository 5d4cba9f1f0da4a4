name: CIFAR-100, 50 + 50
data: cifar100
class_order: [1993, 1994, 1995]
holdout: 0.05  # to choose λ on
split: test
parts: 2
preset: quick
methods:
  lwf: {sweep: {lambda: [0.5, 0.75, 0.9]}}
  wu-gan: {method: wu, replay: gan, replay_labels: true, sweep: {lambda: [0.75, 0.9]}}
  wu-unlabelled: {method: wu, replay: gan, replay_labels: false}
