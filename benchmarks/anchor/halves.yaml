# Settings were chosen on held-out training images in order 1993. The other two orders played no part.
name: CIFAR-100, 50 + 50 classes, three orders
data: cifar100
class_order: [1993, 1994, 1995]
parts: 2
methods:
  anchor:
