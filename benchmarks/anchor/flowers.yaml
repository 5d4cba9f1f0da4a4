name: Flowers-102, 51 + 51 classes
data: flowers102
class_order: 1993
parts: 2
settings: {backbone: "timm:resnet18.a1_in1k"}
methods:
  anchor:
  lwf:
  wu: {memory: 255}
