# Wu et al. 2018, Table 7. The paper repeats random selection five times: add seeds for that.
name: CIFAR-100, 50 + 50 classes, by choice of exemplars
data: cifar100
class_order: 1993
parts: 2
methods:
  wu:
    memory: 2000
    sweep:
      selection: [herding, random]
