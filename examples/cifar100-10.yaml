# Wu et al. 2018, Table 3.
name: CIFAR-100, 10 parts of 10 classes
data: cifar100
class_order: 1993
parts: 10
settings:
  memory: 2000
methods:
  finetune:
  lwf: {lambda: 0.5}
  icarl:
  wu:
