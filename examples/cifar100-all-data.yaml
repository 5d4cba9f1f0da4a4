# Wu et al. 2018, Table 5: every old image is kept.
name: CIFAR-100, 50 + 50 classes, with all old images
data: cifar100
class_order: 1993
parts: 2
methods:
  icarl: {memory: all}
  wu: {memory: all}
  offline:
