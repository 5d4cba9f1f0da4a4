name: CIFAR-100, 50 classes and then 5 steps of 10, three orders
data: cifar100
class_order: [1993, 1994, 1995]
steps: [50, 10, 10, 10, 10, 10]
methods: [anchor]
