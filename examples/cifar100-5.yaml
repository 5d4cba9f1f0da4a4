# Wu et al. 2018, Table 2.
name: CIFAR-100, 5 parts of 20 classes
data: cifar100
class_order: 1993
parts: 5
settings:
  memory: 2000
methods:
  icarl:
  wu:
