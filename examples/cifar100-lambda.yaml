# Wu et al. 2018, Table 8, which is before β. The last entry picks λ on the validation images.
name: CIFAR-100, 50 + 50 classes, by λ
data: cifar100
class_order: 1993
parts: 2
methods:
  wu:
    memory: 2000
    beta: 1
    sweep:
      lambda: [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
  wu-searched: {method: wu, memory: 2000, lambda: [0.3, 0.5, 0.7]}
