# Wu et al. 2018, Table 9 and Figures 5 and 6. The report gives the whole curve for each entry.
name: CIFAR-100, 50 + 50 classes, by β
data: cifar100
class_order: 1993
parts: 2
methods:
  wu: {memory: 2000}
  wu-gan: {method: wu, replay: gan, replay_labels: true, gan: {lipschitz: penalty}}
