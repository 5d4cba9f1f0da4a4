# The preset and network of the wu row of examples/flowers102.yaml.
name: Flowers-102, 51 + 51 classes
data: flowers102
class_order: 1993
parts: 2
preset: quick
settings: {backbone: "timm:resnet18.a1_in1k"}
methods: [anchor]
