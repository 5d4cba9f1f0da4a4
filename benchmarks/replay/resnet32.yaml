# The paper's network, schedule, λ, θ and K. The generator is that of halves.yaml. Each of the four
# full trainings takes 60 to 80 minutes of one core, so the whole sweep of λ has a tenth of the epochs.
name: CIFAR-100, 50 + 50, ResNet-32
data: cifar100
class_order: 1993
holdout: 0.05
split: test
parts: 2
preset: paper
gan: {lipschitz: r1, steps: 5000, width: 32, batch_size: 32}
sample: {draws: 200000}
methods:
  lwf: {sweep: {lambda: [0.75, 0.9]}}
  wu-gan: {method: wu, replay: gan, sweep: {lambda: [0.9]}}
  lwf-short: {method: lwf, epochs: 7, sweep: {lambda: [0.5, 0.75, 0.9]}}
  wu-gan-short: {method: wu, replay: gan, epochs: 7, sweep: {lambda: [0.5, 0.75, 0.9]}}
