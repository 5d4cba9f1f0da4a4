# Wu et al. 2018, Table 4.
name: CIFAR-100, 20 parts of 5 classes
data: cifar100
class_order: 1993
parts: 20
settings:
  memory: 2000
methods:
  icarl:
  wu:
