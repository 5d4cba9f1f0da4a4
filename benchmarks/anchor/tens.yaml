name: CIFAR-100, 10 steps of 10 classes, three orders
data: cifar100
class_order: [1993, 1994, 1995]
parts: 10
methods: [anchor]
