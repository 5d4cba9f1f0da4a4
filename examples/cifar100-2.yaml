# Wu et al. 2018, Tables 1 and 6, with the other baselines of both papers.
name: CIFAR-100, 50 + 50 classes
data: cifar100
class_order: 1993
parts: 2
settings:
  memory: 2000
methods:
  finetune:
  lwf:
  wu-gan: {method: wu, replay: gan, replay_labels: true, gan: {lipschitz: penalty}}
  icarl:
  end-to-end:
  gem:
  wu:
  offline:
